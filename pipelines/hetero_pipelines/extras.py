"""Parts of the product whose libraries are installed only on request."""

from collections.abc import Iterator
from contextlib import contextmanager

from hetero_boost.errors import InvalidArgument


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the imports that need it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InvalidArgument(
            f"this needs {error.name}; install the extra `{name}`, as in pip install '.[{name}]'"
        ) from None
