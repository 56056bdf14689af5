"""`STATE/GUEST/MODEL_ID/withdrawn`: what a host's operator has suspended or deleted of a model.

A service reads it for every job and look-up, so a change needs no signal.
"""

from pathlib import Path
from typing import Literal

from pydantic import Field

from hetero_boost.errors import Refusal
from hetero_boost.records import RandomId, Record
from hetero_pipelines.storage.checksums import has_checksum
from hetero_pipelines.storage.files import DamagedFile, read_record

WITHDRAWN_FILE = "withdrawn"
Withdrawal = Literal["suspended", "deleted"]


class Withdrawn(Record):
    """What has become of a whole model, and of single versions. Whatever is not here is in use."""

    format: Literal[1] = 1
    model: Withdrawal | None = None
    versions: dict[RandomId, Withdrawal] = Field(default_factory=dict)

    def require_in_use(self, version_id: str | None) -> None:
        """Refuse a job or a look-up with this model, and with this version if one is given."""
        if self.model is not None:
            raise Refusal(f"its owner has {self.model} this model")
        if version_id in self.versions:
            raise Refusal(f"its owner has {self.versions[version_id]} this version")


def read_withdrawn(model_folder: Path) -> Withdrawn:
    """Read a model's file, if it has one. Raise `DamagedFile` if it was changed."""
    path = model_folder / WITHDRAWN_FILE
    if not path.exists():
        return Withdrawn()
    withdrawn = read_record(path, Withdrawn)
    if not has_checksum(path):
        raise DamagedFile.at(path, "it has no checksum")
    return withdrawn
