"""Hints at what a party's own ids look like, for when few of them match another party's.

The guest and each host run this on their own ids. A hint quotes no id, so that the people at two
parties can compare hints to find out why their spellings differ.
"""

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence

from hetero_boost.data.ids import Ids
from hetero_transfer.text import printable

_SAMPLE_SIZE = 2000
_LONGEST_SHAPE = 40  # characters

# A space, or a printable ASCII character that is neither a letter nor a digit.
SPACE_OR_PUNCTUATION = r"[\s!-/:-@\[-`{-~]"
_ZERO_FRACTION = r"[.,]0+"  # the end of 133.0 or 133,00
_EXPONENT = r"([.,]\d+)?[eE]\+\d+"  # the end of 1.2E+17 or 1e+17
_DATE_AND_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*"
# The point in those two is not what `normalise_ids=punctuation` is for.
_NOT_A_DECIMAL = rf"(?!\d+({_ZERO_FRACTION}|{_EXPONENT})$)"

# What to say of the ids that have a part which matches the pattern in full.
_QUIRKS = {
    rf"\d+{_ZERO_FRACTION}": "end in .0, as 133.0 does (`normalise_ids=decimals`)",
    rf"\d{_EXPONENT}": (
        "are like 1.2E+17: a spreadsheet has rounded them, which no option can undo; "
        "export them again as text"
    ),
    r"0\d+": "have leading zeros (`normalise_ids=zeros`)",
    _DATE_AND_TIME: "have a date with a time of day (`normalise_ids=times`)",
    rf"(?s){_NOT_A_DECIMAL}(?!{_DATE_AND_TIME}).*{SPACE_OR_PUNCTUATION}.*": (
        "have spaces or punctuation (`normalise_ids=punctuation`)"
    ),
}
_EXPONENT_LETTER = r"\d[eE]\+"  # the "2E+" of 1.2E+17, whose E is no letter of the id


def id_hints(ids: Ids) -> list[str]:
    """Describe a sample of the ids: their commonest shapes, then quirks that hinder matching.

    Each hint is the rest of a sentence about the ids, such as "look like AA-9999".
    """
    step = len(ids.keys) // _SAMPLE_SIZE + 1
    sample = ids.parts(slice(None, None, step))  # [id][part]
    return [_shape_hint(sample), *_quirk_hints(sample), *_case_hints(sample)]


def is_small(common: int, sizes: Sequence[int]) -> bool:
    """Return whether `common` matched ids are under half of the smallest table's ids."""
    return 2 * common < min(sizes)


def described(ids: Ids) -> str:
    """Return the hints as one clause, to end a message about too few matches."""
    hints = id_hints(ids)
    if ids.part_count > 1:
        hints.append(f"they have {ids.part_count} parts, which all parties must name in one order")
    return f"ids are compared as text, and this party's {'; '.join(hints)}"


def in_parts(count: int) -> str:
    """Return "1 part", "2 parts" and so on."""
    return "1 part" if count == 1 else f"{count} parts"


def parts_differ(counts: Mapping[str, int]) -> str:
    """Say that ids cannot match, given the numbers of parts at "the guest" and at each host."""
    each = ", ".join(f"{in_parts(count)} at {party}" for party, count in counts.items())
    advice = "all parties must name as many columns as `id`, in one order"
    if counts.get("the guest", 0) > min(counts.values()):
        advice += ". If a host has one row for several of yours, give its columns as `match_by`"
    return f"the numbers of id parts differ ({each}), so no id can match; {advice}"


def warn_of_small_overlap(ids: Ids) -> None:
    """Warn this party that few ids matched, with the hints about its own."""
    warnings.warn(f"few ids matched; {described(ids)}", stacklevel=2)


def _shape_hint(sample: list[list[str]]) -> str:
    """Name the two commonest shapes of an id."""
    counts = Counter(" + ".join(map(_shape, parts)) for parts in sample)
    commonest = [shape for shape, _ in counts.most_common(2)]
    return f"look like {' or '.join(commonest)} (9: digit, A, a: letter)"


def _shape(text: str) -> str:
    """Return the text with its digits and letters masked: "Ab-12" gives "Aa-99"."""
    return printable("".join(map(_mask, text)), _LONGEST_SHAPE)


def _mask(character: str) -> str:
    """Return the kind of a character: 9 for a digit, A or a for a letter, or else itself."""
    if character.isdigit():
        return "9"
    if character.isupper():
        return "A"
    if character.isalpha():
        return "a"
    return character


def _quirk_hints(sample: list[list[str]]) -> list[str]:
    """Say what percentage of the ids has each quirk that occurs at all."""
    hints = []
    for pattern, quirk in _QUIRKS.items():
        having = [parts for parts in sample if any(re.fullmatch(pattern, part) for part in parts)]
        if having:
            fraction = max(len(having) / len(sample), 0.01)  # so that it never reads "0%"
            hints.append(f"{fraction:.0%} {quirk}")
    return hints


def _case_hints(sample: list[list[str]]) -> list[str]:
    """Say whether the ids are in upper or mixed case, if they have any capital letter."""
    text = " ".join(part for parts in sample for part in parts)
    text = re.sub(_EXPONENT_LETTER, "", text)
    if text == text.lower():
        return []
    case = "upper" if text == text.upper() else "mixed"
    return [f"their letters are in {case} case (`normalise_ids=case`)"]
