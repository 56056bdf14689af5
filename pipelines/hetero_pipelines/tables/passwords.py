"""Takes the passwords of a database's URL out of a message. Both parties use it.

The URL may be malformed, which is when drivers quote it most. A password with a bare @ or / is
cut up by their parsers, and its pieces come back as a host, a port or an option. So the URL is
not parsed here, and every piece of what could be a password is hidden.
"""

import re
from urllib.parse import unquote, unquote_plus

_HIDDEN = "***"
# The name of an option that holds a secret, in a URL's query or in an ODBC string within it.
_SECRET_OPTION = re.compile(r"(?:pass(?:word|wd|phrase|code)?|pwd|secret|token|key)\s*=", re.I)
_DELIMITERS = re.compile(r"[\s@/:?#&;=,{}\[\]'\"\\]+")


def without_passwords(message: str, url: str) -> str:
    """Return the message with *** for each password of the URL, and for each piece of one."""
    secrets = set()
    for form in (url, unquote(url), unquote_plus(url)):
        for secret in _secrets(form):
            secrets |= {secret, repr(secret)[1:-1], *_DELIMITERS.split(secret)}
    for secret in sorted(secrets - {""}, key=len, reverse=True):
        # A short piece is hidden only as a word, or the message would lose its own letters.
        pattern = re.escape(secret) if len(secret) > 3 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        message = re.sub(pattern, _HIDDEN, message, flags=re.IGNORECASE)
    return message


def _secrets(url: str) -> list[str]:
    """Return the stretches of a URL that may be passwords."""
    _, _, after_scheme = url.partition("://")
    address = after_scheme or url
    credentials, at, _ = address.rpartition("@")
    if not at:  # user:password, with the host forgotten, has its password in place of a port
        credentials = re.sub(r":\d+$", "", address.partition("/")[0])
    user, colon, password = credentials.partition(":")
    secrets = [password if colon else ""]
    if at and not colon and not user.isidentifier():  # a token in place of a user
        secrets.append(user)
    # A bare & or ; in an option's value hides where it ends, so all that follows counts.
    if option := _SECRET_OPTION.search(url):
        secrets.append(url[option.end() :])
    return secrets
