"""The base class and the field types of everything that the guest or a host stores as JSON."""

import secrets
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

# Both kinds of name become parts of file names at a host, so neither can hold a slash or a dot.
RANDOM_ID = r"^[0-9a-f]{32}$"
PARTY_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"

RandomId = Annotated[str, Field(pattern=RANDOM_ID)]
Count = Annotated[int, Field(ge=0, lt=1 << 31)]


class Record(BaseModel):
    """An immutable value that is stored as JSON, and checked when it is read."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ExtendedRecord(Record):
    """A record to which a later format has added fields, each with a default.

    Such a field is not stored while it has its default. A record that needs none of them is then
    stored as it always was, and an earlier release can still read it.
    """

    later_fields: ClassVar[tuple[str, ...]] = ()

    @model_serializer(mode="wrap")
    def _leave_out_later_defaults(self, serialize: SerializerFunctionWrapHandler) -> Any:
        stored = serialize(self)
        for name, default in self._later_defaults().items():
            if getattr(self, name) == default:
                stored.pop(name, None)
        return stored

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Restore a pickled record, which may be from before the later fields."""
        super().__setstate__(state | {"__dict__": self._later_defaults() | state["__dict__"]})

    @classmethod
    def _later_defaults(cls) -> dict[str, Any]:
        return {name: cls.model_fields[name].default for name in cls.later_fields}


def random_id() -> str:
    """Draw an id for a job, a model or a version: 128 random bits, in hexadecimal."""
    return secrets.token_hex(16)
