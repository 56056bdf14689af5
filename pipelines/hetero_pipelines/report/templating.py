"""Loads the template of one of the guest's pages.

A template escapes every text, since labels, column names and hosts' reasons come from outside.
"""

import math
from collections.abc import Callable
from typing import Any

import jinja2

_SIGNIFICANT_DIGITS = 4
_MAX_DECIMALS = 12


def load_template(name: str, **own_filters: Callable[[Any], str]) -> jinja2.Template:
    """Return a template, with the filters that all pages format numbers by, and any of its own."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "percent": lambda fraction: "none" if fraction is None else f"{fraction:.1%}",
        "figure": _format_figure,
        "size": _format_bytes,
        **own_filters,
    }
    return environment.get_template(name)


def _format_figure(value: float | None, beside: float | None = None) -> str:
    """Write a figure to four significant digits, or to the decimals of one that it is `beside`."""
    if value is None:
        return "none"
    size = abs(beside or value) or 1
    whole_digits = math.floor(math.log10(size)) + 1  # zero or less for a figure under 1
    decimals = min(_MAX_DECIMALS, max(0, _SIGNIFICANT_DIGITS - whole_digits))
    return f"{value:,.{decimals}f}"


def _format_bytes(count: int) -> str:
    """Write a number of bytes in MB, or in kB if it is under a tenth of one."""
    return f"{count / 1e6:,.1f} MB" if count >= 1e5 else f"{count / 1e3:,.1f} kB"
