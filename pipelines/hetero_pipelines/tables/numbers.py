"""Numbers as people write them (1.234,5 or $1,234.50 or 12%), respelled as plain ones."""

from collections.abc import Callable, Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hetero_boost.errors import DataError

_SPACES = "' \u00a0\u202f\u2019"
_CURRENCY = "$€£¥₹"


def _pattern(mark: str, other: str) -> str:
    whole = rf"([1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+|\d+)"
    digits = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    amount = rf"([{_CURRENCY}] ?-?)?{digits}[{_SPACES}]?[%{_CURRENCY}]?"
    return rf"^\s*([+\-\x{{2212}}]?{amount}|\({amount}\)|{amount}-)\s*$"  # or as accountants do


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def choose_marks(
    names: Collection[str], read: Callable[[str], Any], decimal: str | None, *, doubtful: bool
) -> dict[str, str]:
    """The decimal mark of each column that has to be respelled.

    1,234 is read by the marks of the table's other numbers, or else by `decimal`. With neither,
    1.234 is a plain number, unless something about the file makes that `doubtful`.
    """
    plain = {name for name in names if _is_plain(read(name))}
    marks = {name: _marks(read(name)) for name in names if name not in plain}
    if decimal != "," and not doubtful and not any(marks.values()):
        return {}
    marks |= {name: _marks(read(name)) for name in plain}
    settled = {found[0] for found in marks.values() if len(found) == 1}
    chosen = {}
    for name, found in marks.items():
        if not found:
            continue
        if len(found) == 1:
            mark = found[0]
        elif decimal or len(settled) == 1:
            mark = decimal if decimal and len(settled) != 1 else next(iter(settled))
        else:
            mark, text = ".", read(name)
            row = pc.index(
                pc.match_substring_regex(text, r"\d[,.]" if settled or doubtful else r"\d,"), True
            )
            if row.as_py() >= 0:
                raise DataError(
                    f"in column {name!r}, {text[row.as_py()].as_py()!r} (data row "
                    f"{row.as_py() + 1}) could be a decimal or thousands; give the --decimal mark",
                    "one of its columns has ambiguous numbers",
                )
        if mark == "," or name not in plain:
            chosen[name] = mark
    return chosen


def _is_plain(text: Any) -> bool:
    try:
        pc.cast(text, pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _marks(text: Any) -> list[str]:
    """The decimal marks that explain most cells; none, if this is no column of numbers."""
    counts = {
        m: pc.sum(pc.match_substring_regex(text, p)).as_py() or 0 for m, p in _PATTERNS.items()
    }
    most = max(counts.values())
    present = pc.sum(pc.match_substring_regex(text, r"\d|\pL{5}")).as_py() or 0
    return [mark for mark, count in counts.items() if count == most and 2 * count > present]


def respell(text: Any, mark: str) -> Any:
    """Cells that are no such number stay as they are, to be reported later."""
    other = "," if mark == "." else "."
    bare = pc.replace_substring_regex(text, f"[{other}{_SPACES}{_CURRENCY}]", "")
    bare = pc.replace_substring_regex(bare, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    for old, new in ((mark, "."), ("\u2212", "-"), ("%", "e-2")):
        bare = pc.replace_substring(bare, old, new)
    return pc.if_else(pc.match_substring_regex(text, _PATTERNS[mark]), bare, text)
