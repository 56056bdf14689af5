"""An HTTP proxy through which the guest reaches host services. It runs at the guest.

The proxy opens a tunnel on a CONNECT request (RFC 9110, section 9.3.6). TLS runs through that from
the guest to the host, so the proxy sees only the host's name and the size and time of the traffic.
"""

import base64
import http.client
import os
import re
import socket
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Self

from hetero_transfer.addresses import ADDRESS, MAX_PORT, split_address
from hetero_transfer.errors import PeerError, PeerFailure, PeerUnavailable

USER_VARIABLE = "HETERO_BOOST_PROXY_USER"
PASSWORD_VARIABLE = "HETERO_BOOST_PROXY_PASSWORD"
_URL = re.compile(f"http://({ADDRESS})/?", re.IGNORECASE)
# Tinyproxy answers wrong credentials with the second.
_CREDENTIAL_STATUSES = (HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, HTTPStatus.UNAUTHORIZED)
_PASSING_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class _NoTunnel(OSError):
    """The proxy has answered with a status other than success."""

    def __init__(self, status: int) -> None:
        super().__init__(f"the proxy answered {status}")
        self.status = status


@dataclass(frozen=True)
class Proxy:
    """A proxy's address, as MACHINE:PORT, and the value of any Proxy-Authorization header."""

    address: str
    authorization: str | None = field(default=None, repr=False)

    @classmethod
    def from_url(cls, url: object) -> Self:
        """Take the address from a URL, and any credentials from the environment.

        Raises:
            ValueError: Either is malformed. The message quotes neither, for fear of a password.
        """
        if "@" in str(url):
            raise ValueError(f"give its credentials in {USER_VARIABLE} and {PASSWORD_VARIABLE}")
        found = _URL.fullmatch(url) if isinstance(url, str) else None
        if found is None or not 0 < split_address(found[1])[1] <= MAX_PORT:
            raise ValueError("write it as http://ADDRESS:PORT")
        user = os.environ.get(USER_VARIABLE, "")
        password = os.environ.get(PASSWORD_VARIABLE, "")
        if not user and not password:
            return cls(found[1])
        if not user or ":" in user:  # RFC 7617, section 2
            raise ValueError(f"{USER_VARIABLE} should hold a name, with no colon")
        credentials = base64.b64encode(os.fsencode(f"{user}:{password}")).decode()
        return cls(found[1], f"Basic {credentials}")

    def grpc_options(self, target: str) -> list[tuple[str, str]]:
        """Return the options with which a gRPC channel to the proxy tunnels to `target`.

        These are the two that gRPC's own `grpc.http_proxy` sets (http_connect_handshaker.h). That
        option would go round the proxy for whatever `no_proxy` names, and cannot take a password
        with an @ in it.
        """
        options = [("grpc.http_connect_server", target)]
        if self.authorization is not None:
            header = f"Proxy-Authorization:{self.authorization}"
            options.append(("grpc.http_connect_headers", header))
        return options

    def open_tunnel(self, target: str, timeout: float) -> socket.socket:
        """Return a socket that leads to `target`, or raise `OSError`."""
        lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
        if self.authorization is not None:
            lines.append(f"Proxy-Authorization: {self.authorization}")
        tunnel = socket.create_connection(split_address(self.address), timeout)
        try:
            tunnel.sendall("\r\n".join([*lines, "", ""]).encode())
            # In TLS the client speaks first, so nothing follows the headers that could be lost.
            with http.client.HTTPResponse(tunnel, method="CONNECT") as response:
                response.begin()
            if not HTTPStatus.OK <= response.status < HTTPStatus.MULTIPLE_CHOICES:
                raise _NoTunnel(response.status)
        except (OSError, http.client.HTTPException) as error:
            tunnel.close()
            if isinstance(error, OSError):
                raise
            raise OSError("it does not answer in HTTP") from None
        return tunnel

    def diagnose(self, peer: str, target: str, timeout: float) -> PeerFailure | None:
        """Say why the proxy opens no tunnel to the host at `target`, or return None if it does."""
        not_asked = f"was not asked, since the proxy {self.address}"
        try:
            self.open_tunnel(target, timeout).close()
        except _NoTunnel as answer:
            status = f"{answer.status} {http.client.responses.get(answer.status, '')}".strip()
            if answer.status in _CREDENTIAL_STATUSES:
                wish = "refused our credentials" if self.authorization else "needs credentials"
                advice = f"set {USER_VARIABLE} and {PASSWORD_VARIABLE}"
                return PeerError(peer, f"{not_asked} {wish} ({status}); {advice}")
            if answer.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                return PeerUnavailable(
                    peer, f"cannot be reached from the proxy {self.address} ({status})"
                )
            failure = PeerUnavailable if answer.status in _PASSING_STATUSES else PeerError
            advice = f"ask its owner to allow CONNECT to {target}"
            return failure(peer, f"{not_asked} refused the connection ({status}); {advice}")
        except TimeoutError:
            return PeerUnavailable(
                peer, f"cannot be reached: the proxy {self.address} opened no tunnel in time"
            )
        except OSError as error:
            reason = error.strerror or str(error)
            return PeerUnavailable(peer, f"{not_asked} cannot be reached: {reason}")
        return None
