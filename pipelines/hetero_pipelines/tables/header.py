"""The header is the row that names the id columns. That settles what a sniffer can only guess."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

HEAD_ROWS = 50


@dataclass(frozen=True, order=True)
class Header:
    """Of two candidates, the greater is the likelier."""

    has_ids: bool
    width: int
    row: int = field(compare=False)
    names: list[str] = field(compare=False)


def find_header(rows: Iterable[Sequence[str]], ids: Sequence[str]) -> Header | None:
    """Where no row names them all, the first of the widest."""
    wanted, found = {name.strip().casefold() for name in ids}, []
    for number, row in enumerate(itertools.islice(rows, HEAD_ROWS)):
        names = [cell.strip() for cell in row]
        if any(names):
            has_ids = bool(wanted) and wanted <= {name.casefold() for name in names}
            # An index that pandas saved has no name, so the first is not counted.
            found.append(Header(has_ids, sum(map(bool, names[1:])), number, names))
            if has_ids and found[-1].width:  # alone, it may be a title
                break
    return max(found, default=None)
