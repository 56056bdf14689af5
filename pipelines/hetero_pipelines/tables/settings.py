"""How a party's table is read."""

from typing import Literal

from pydantic import Field, field_validator

from hetero_boost.params import ColumnRules, Names, Settings


class Reading(Settings):
    id: Names = Field((), description="An id column. Repeat it for ids of several parts.")
    encoding: str = Field("utf-8", description="The text encoding, such as cp1252 or utf-16.")
    missing: Names = Field((), description="A further spelling of a missing value, such as ?.")
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, where the table itself leaves it open."
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        None, description="Day or month first, where the table itself leaves it open."
    )

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str) -> str:
        try:
            " ".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is not a text encoding") from None
        return encoding


class Dataset(Reading, ColumnRules):
    """A host's table, with what the host says about it."""

    path: str = Field(description="A CSV or Parquet file, relative to this settings file.")
    callbacks: Names = Field((), description="Callback classes or objects, as MODULE:NAME.")
