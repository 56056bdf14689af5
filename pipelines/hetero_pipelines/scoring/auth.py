"""What every request to the scoring service passes first: the token, and the limit on its size.

This runs at the guest.
"""

import base64
import hmac
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hetero_pipelines.scoring.app import json_reply
from hetero_transfer.addresses import is_loopback


class TokenAuth:
    """ASGI middleware that turns away callers without the token, and bodies that are too large."""

    def __init__(self, app: Callable[[], ASGIApp], token: bytes | None, most_bytes: int) -> None:
        """Guard whichever app `app()` gives when a request arrives.

        With no token, it admits only requests that are addressed to loopback.
        """
        self._current_app = app
        self.token = token
        self._most_bytes = most_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Refuse one request, or pass it on to the app."""
        headers = Headers(scope=scope)
        refusal = self._refusal(scope["path"], headers)
        app = self._current_app() if refusal is None else refusal
        await app(scope, _limit_body(receive, headers, self._most_bytes), send)

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        """Return the reply that turns a request away, or None if it may pass."""
        if self.token is None:
            # A web page can point a name of its own at loopback, and so reach us through a
            # browser (DNS rebinding). Its requests still carry that name.
            if is_loopback(_host_name(headers)):
                return None
            return json_reply({"message": "without a token, call this service as localhost"}, 400)
        if path == "/health" or hmac.compare_digest(_given_token(headers), self.token):
            return None
        challenge = {"WWW-Authenticate": 'Bearer, Basic realm="the token is the password"'}
        return json_reply(
            {"message": "give the token: Authorization: Bearer TOKEN"}, 401, challenge
        )


def _limit_body(receive: Receive, headers: Headers, most_bytes: int) -> Receive:
    """Wrap `receive` so that it raises 413 once a body is declared or found to be too large."""
    received_bytes = 0

    def require_within_limit(size: int) -> None:
        if size > most_bytes:
            raise HTTPException(413, f"body: is over {most_bytes:,} bytes")

    async def receive_within_limit() -> Message:
        nonlocal received_bytes
        declared_bytes = int(headers.get("content-length", 0))  # a chunked body declares none
        require_within_limit(max(received_bytes, declared_bytes))
        message = await receive()
        received_bytes += len(message.get("body", b""))
        require_within_limit(received_bytes)
        return message

    return receive_within_limit


def _host_name(headers: Headers) -> str | None:
    """Return the name or address in the Host header, without its port. None if it is malformed."""
    try:
        return urlsplit(f"//{headers.get('host', 'localhost')}").hostname
    except ValueError:
        return None


def _given_token(headers: Headers) -> bytes:
    """Return the token that a request carries, which is empty if it carries none.

    A program sends it as a bearer token. A browser, which shows the OpenAPI page, can send it only
    as the password of basic authentication.
    """
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode("latin-1")
    if scheme.lower() == "basic":
        try:
            _user, _, password = base64.b64decode(credentials).partition(b":")
        except ValueError:
            return b""
        return password
    return b""
