"""The types of the scoring service's requests and replies, made for one version of a model.

This runs at the guest. Each kind of field has its reader beside its JSON Schema, since the OpenAPI
document must promise nothing that the reader refuses. Text is read by the rules of a batch, which
`hetero_boost.data.single_cell` applies.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    WithJsonSchema,
    create_model,
)

from hetero_boost.data import single_cell
from hetero_boost.data.date_orders import DateOrder, DateOrders
from hetero_boost.data.dates import day_of_cell
from hetero_boost.data.offsets import largest_offset
from hetero_boost.model import Model
from hetero_boost.params import MAX_REASONS, ReasonSettings
from hetero_boost.wire.lookup import MAX_IDS
from hetero_pipelines.scoring.long_numbers import LONGEST_NUMBER, LongNumber

JsonSchema = dict[str, Any]

_LONGEST_ID = 500
_LARGEST = 1e300  # JSON's integers have no limit, and one beyond this might not fit a float
_TOO_LONG = f"is too long for a number, which has at most {LONGEST_NUMBER:,} characters"

# JSON Schema's patterns have no flags, and dialects disagree on \s and \d, so these spell all out.
_WHITESPACE = "\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"  # str.strip's
_DECIMAL = r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?"
_SPECIAL_IN_A_PATTERN = "\\^$.*+?()[]{}|"
_COUNT_SCHEMA = {
    "anyOf": [{"type": "integer", "minimum": 1, "maximum": MAX_REASONS}, {"type": "null"}]
}


class Problem(BaseModel):
    """Why a request got no scores."""

    message: str
    field: str | None = None


class Reason(BaseModel):
    """What moved a row's score, and by how much. Of several columns, it names the strongest."""

    column: str
    text: str
    contribution: float


@dataclass(frozen=True)
class _FieldKind:
    """One kind of field in a request's row: how it is read, and what the OpenAPI document says."""

    read: Callable[[Any], Any]  # raises ValueError with the text that the caller gets
    schema: JsonSchema


def id_names(model: Model) -> list[str]:
    """Return the names of the fields that hold a row's id."""
    return model.id_columns or ["id"]


def request_type(model: Model, *, can_explain: bool = True) -> type[BaseModel]:
    """Return the type of a request's body.

    A row's fields are, in this order, its ids, the guest's columns that are not retired, and any
    offset.
    """
    # The spellings of a missing value that the user has added to the standard ones.
    missing = frozenset(spelling.strip() for spelling in model.reading.get("missing", ()))
    column_kinds = {
        "number": _number_kind(missing),
        "category": _category_kind(missing),
    }
    named_kinds = [(name, _id_kind()) for name in id_names(model)]
    orders = DateOrders.from_reading(model.reading)
    for column in model.share.columns:
        if column.retired:
            continue
        if column.kind == "date":
            kind = _date_kind(missing, orders.expected(column.name, orders.given))
        else:
            kind = column_kinds[column.kind]
        named_kinds.append((column.name, kind))
    if model.params.offset is not None:
        kind = _offset_kind(missing, largest_offset(model.params))
        named_kinds.append((model.params.offset, kind))
    fields = _aliased_fields(
        (name, Annotated[Any, PlainValidator(kind.read), WithJsonSchema(kind.schema)])
        for name, kind in named_kinds
    )
    row: Any = create_model("Row", **fields)
    only_false = Annotated[
        StrictBool, AfterValidator(_require_false), WithJsonSchema({"const": False})
    ]
    explain: Any = StrictBool if can_explain else only_false
    return create_model(
        "Request",
        __config__=ConfigDict(extra="forbid"),
        rows=(list[row], Field(min_length=1, max_length=MAX_IDS)),
        explain=(explain, Field(False, description="Add each row's top reasons.")),
        **(_reason_fields(model) if can_explain else {}),
    )


def _reason_fields(model: Model) -> dict[str, Any]:
    """Return a request's fields for how to explain. Each that is given asks for an explanation."""
    labels = model.classes or ["up", "down"]
    choices = [*dict.fromkeys([*labels, *map(str, labels)]), None]
    types: dict[str, Any] = {
        "shap": StrictBool | None,
        "reasons": Annotated[Any, PlainValidator(_read_count), WithJsonSchema(_COUNT_SCHEMA)],
        "reasons_towards": Annotated[
            Any, PlainValidator(_read_label), WithJsonSchema({"enum": choices})
        ],
    }
    settings = ReasonSettings.model_fields
    return {
        name: (annotation, Field(None, description=settings[name].description))
        for name, annotation in types.items()
    }


def _read_label(value: Any) -> Any:
    if isinstance(value, list | dict):
        raise ValueError("should be one label")
    return value


def _read_count(value: Any) -> int | None:
    """Return a number of reasons. JSON Schema counts 2.0 as an integer, and no boolean."""
    if value is None:
        return None
    if type(value) not in (int, float) or value not in range(1, MAX_REASONS + 1):
        raise ValueError(f"should be a whole number from 1 to {MAX_REASONS}")
    return int(value)


def reply_type(model: Model) -> type[BaseModel]:
    """Return the type of a reply's body. It serves only the OpenAPI document."""
    types: dict[str, Any] = dict.fromkeys(id_names(model), str | int)
    if model.classes:
        types["prediction"] = str | float | bool | None
        for suffix in model.suffixes:
            types[f"probability{suffix}"] = float | None
    else:
        types["prediction"] = float | None
    if model.params.points:
        types["points"] = float | None
    types["matched"] = bool
    if model.is_sealed:
        types["withheld"] = bool
    types["version"] = int
    score: Any = create_model(
        "Score",
        **_aliased_fields(types.items()),
        fallback=(bool, Field(False, description="A host was down, and had no part in this.")),
        own_model=(bool, Field(False, description="The guest's columns alone gave this score.")),
        reasons=(list[Reason] | None, None),
        baseline=(float | None, Field(None, description="With `shap`, the mean raw score.")),
        contributions=(dict[str, float] | None, Field(None, description="SHAP values, by column.")),
    )
    return create_model("Reply", version=int, rows=list[score])


def _require_false(value: bool) -> bool:
    if value:
        raise ValueError("should be false")
    return value


def _aliased_fields(named_types: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return pydantic fields under aliases, since a column's name need not be an identifier."""
    return {
        f"field_{place}": (annotation, Field(alias=name, title=name))
        for place, (name, annotation) in enumerate(named_types)
    }


def _id_kind() -> _FieldKind:
    """Describe a part of an id: an integer, or a text that is not blank."""

    def read(value: Any) -> Any:
        """Return the value unchanged, if it can be an id."""
        is_text = isinstance(value, str) and len(value) <= _LONGEST_ID and value.strip() != ""
        is_integer = type(value) is int  # which a boolean is not
        if not (is_text or is_integer):
            raise ValueError(f"should be an integer, or a text of 1 to {_LONGEST_ID} characters")
        return value

    text = {"type": "string", "maxLength": _LONGEST_ID, "pattern": f"[^{_WHITESPACE}]"}
    return _FieldKind(read, {"anyOf": [text, {"type": "integer"}]})


def _number_kind(missing: frozenset[str]) -> _FieldKind:
    """Describe a cell of a column of numbers, which is read as a float or None."""
    stand_ins = _stand_ins(missing)
    problem = "should be a number, or null"

    def read(value: Any) -> float | None:
        """Return the value as a number, clipped to a finite range, or None if it is missing."""
        if isinstance(value, LongNumber) or _is_long_text(value):
            raise ValueError(_TOO_LONG)
        if isinstance(value, str):
            try:
                value = None if value.strip() in missing else single_cell.as_number(value)
            except ValueError:
                raise ValueError(problem) from None
        if value is None:
            return None
        if not isinstance(value, int | float):
            raise ValueError(problem)
        if value in stand_ins:
            return None
        return float(max(min(value, _LARGEST), -_LARGEST))

    infinity = f"[+-]?({_any_word(['inf', 'infinity'])})"
    text = _trimmed_text(f"{_DECIMAL}|{infinity}|{_any_word(single_cell.BOOLEAN_WORDS)}")
    forms = [{"type": "number"}, {"type": "boolean"}, text, *_missing_forms(missing)]
    return _FieldKind(read, {"anyOf": forms})


def _offset_kind(missing: frozenset[str], largest: float) -> _FieldKind:
    """Describe a row's offset, which is read as any number is, but may not be missing."""
    read_number = _number_kind(missing).read
    problem = f"is the offset, and should be a number from {-largest:g} to {largest:g}"

    def read(value: Any) -> float:
        """Return the value as a number, if it can be an offset."""
        try:
            number: float | None = read_number(value)
        except ValueError:
            raise ValueError(problem) from None
        if number is None or not abs(number) <= largest:  # NaN fails the comparison too
            raise ValueError(problem)
        return number

    schema: JsonSchema = {
        "type": "number",
        "minimum": -largest,
        "maximum": largest,
        "description": "The row's offset: its raw score before the first tree.",
    }
    if _stand_ins(missing):
        schema["not"] = {"enum": sorted(_stand_ins(missing))}
    return _FieldKind(read, schema)


def _stand_ins(missing: frozenset[str]) -> set[float]:
    """Return the numbers that mean a missing value. The spelling 999 stands for 999.0 as well."""
    return {float(spelling) for spelling in missing if re.fullmatch(_DECIMAL, spelling)}


def _date_kind(missing: frozenset[str], order: DateOrder | None) -> _FieldKind:
    """Describe a cell of a column of dates, which is read as days since 1970 or None."""
    example = {"dmy": " or 31/01/2024", "mdy": " or 01/31/2024", None: ""}[order]
    problem = f"should be a date such as 2024-01-31{example}, or null"

    def read(value: Any) -> float | None:
        """Return a date as a count of days, or None if it is missing."""
        if value is None:
            return None
        if not isinstance(value, str) or _is_long_text(value):
            raise ValueError(problem)
        try:
            return None if value.strip() in missing else day_of_cell(value, order)
        except ValueError:
            raise ValueError(problem) from None

    dates = [{"type": "string", "format": "date"}, {"type": "string", "format": "date-time"}]
    schema = {
        "anyOf": [*dates, *_missing_forms(missing)],
        "description": "A table's other forms are read too. A time with no zone is in UTC.",
    }
    return _FieldKind(read, schema)


def _category_kind(missing: frozenset[str]) -> _FieldKind:
    """Describe a cell of a column of categories, which is read as a text or None."""

    def read(value: Any) -> str | None:
        """Return the value as a category's text, or None if it is missing."""
        if isinstance(value, LongNumber):
            raise ValueError(_TOO_LONG)
        if isinstance(value, list | dict):
            raise ValueError("should be a text, a number, or null")
        if value is None or str(value).strip() in missing:
            return None
        return single_cell.as_category(value)

    forms = [{"type": name} for name in ("string", "number", "boolean", "null")]
    return _FieldKind(read, {"anyOf": forms})


def _is_long_text(value: Any) -> bool:
    """Say whether a value is a text that is too long to be a number or a date."""
    return isinstance(value, str) and len(value) > LONGEST_NUMBER


def _missing_forms(missing: frozenset[str]) -> list[JsonSchema]:
    """Return the schemas of a missing number or date: null, a standard word, or the user's own."""
    return [
        {"type": "null"},
        _trimmed_text(_any_word(single_cell.MISSING_WORDS)),
        {"type": "string", "enum": sorted({"", *missing})},
    ]


def _trimmed_text(pattern: str) -> JsonSchema:
    """Return the schema of a text that matches a pattern once whitespace is trimmed from it."""
    padded = f"^[{_WHITESPACE}]*({pattern})[{_WHITESPACE}]*$"
    return {"type": "string", "maxLength": LONGEST_NUMBER, "pattern": padded}


def _any_word(words: Iterable[str]) -> str:
    """Return a pattern for any of these words in any letter case, such as `[nN][aA]|-`."""
    return "|".join("".join(map(_either_case, word)) for word in sorted(words))


def _either_case(character: str) -> str:
    """Return a pattern for one character, in either case if it is a letter."""
    if character.isalpha():
        return f"[{character.lower()}{character.upper()}]"
    return f"\\{character}" if character in _SPECIAL_IN_A_PATTERN else character
