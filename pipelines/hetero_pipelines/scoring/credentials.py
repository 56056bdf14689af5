"""The scoring service's token and TLS certificate, as their files have them now."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hetero_boost.errors import InvalidArgument
from hetero_transfer.certificates import read_certificates
from hetero_transfer.expiry import Expiry

_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Credentials:
    """What callers must send, and what the service shows them. Either may be absent."""

    token: bytes | None
    tls: ssl.SSLContext | None
    expiries: list[Expiry]

    @classmethod
    def read(cls, token_file: Path | None, tls_cert: Path | None, tls_key: Path | None) -> Self:
        """Read and check the files that are named."""
        token = _read_token(token_file) if token_file else None
        if bool(tls_cert) != bool(tls_key):
            raise InvalidArgument("give both --tls-cert and --tls-key")
        if tls_cert is None:
            return cls(token, None, [])
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            # With no password at all, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(tls_cert, tls_key, password="")
        except OSError as error:
            raise InvalidArgument(
                f"--tls-cert and --tls-key are no PEM pair: {error.strerror}"
            ) from None
        own = read_certificates(tls_cert)[0]
        return cls(token, context, [Expiry("", f"in {tls_cert}", own)])


def _read_token(file: Path) -> bytes:
    """Return the token that callers must send, refusing one that is short enough to guess."""
    try:
        token = file.read_bytes().strip()
    except OSError as error:
        raise InvalidArgument(f"--token-file: {file}: {error.strerror}") from None
    if len(token) < _SHORTEST_TOKEN or len(token.split()) > 1:
        raise InvalidArgument(
            f"--token-file: should hold one word of {_SHORTEST_TOKEN} or more characters"
        )
    return token
