"""How a party's table is read."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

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

    path: str | None = Field(None, description="A CSV or Parquet file, relative to this file.")
    query: str | None = Field(None, description="In place of a path: a SQL query.")
    url: str | None = Field(None, description="The query's database, as a SQLAlchemy URL.")
    url_env: str | None = Field(None, description="Or the environment variable that holds the URL.")
    refresh_seconds: float = Field(300, ge=0, description="How long a query's result is reused.")
    callbacks: Names = Field((), description="Callback classes or objects, as MODULE:NAME.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        urls = bool(self.url) + bool(self.url_env)
        if bool(self.path) == bool(self.query) or urls != bool(self.query):
            raise ValueError("give either path, or query with one of url and url_env")
        return self
