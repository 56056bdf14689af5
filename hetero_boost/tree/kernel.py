"""The tree kernel, which is the C++ for the loops over rows, and the choice whether to use it.

Each call of it stands beside NumPy code that gives the same result, and but for SHAP values does
so bit for bit. That code serves where the kernel was not built, and is its oracle in the tests.
"""

import os

__all__ = ["is_used", "native"]

try:
    from hetero_boost.tree import _tree_kernel as native
except ImportError:
    _IS_BUILT = False
else:
    _IS_BUILT = True


def is_used() -> bool:
    """Say whether `native` may be called. The back end `gmp` switches every kernel off."""
    return _IS_BUILT and os.environ.get("HETERO_BOOST_BACKEND") != "gmp"
