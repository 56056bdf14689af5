"""The guest reads a table from its database, by the code with which a host reads a dataset."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hetero_boost.errors import InvalidArgument
from hetero_boost.share import Column
from hetero_pipelines.tables.errors import blaming
from hetero_pipelines.tables.query_settings import read_query_settings
from hetero_pipelines.tables.settings import Dataset, ReadSettings, RememberedSettings
from hetero_pipelines.tables.sql import read_query

# The key of a frame's `attrs` under which it has a digest of the query's result.
RESULT_DIGEST = "hetero_boost.result_digest"


class _RememberedDataset(Dataset, RememberedSettings):
    """A query of the guest's, with what its model remembers of the training table."""


def read_guest_query(
    path: Path,
    reading: ReadSettings,
    verbatim: Sequence[str] = (),
    label: str | None = None,
    known: Sequence[Column] | None = None,
) -> pd.DataFrame:
    """Run the query in a query file, and return its result as `read_table` returns a file's.

    `known` are the columns of the model that the table is for, if there is one yet.
    """
    written = read_query_settings(path)
    _require_same_reading(path, written, reading)
    dataset = _RememberedDataset.model_construct(**dict(written) | dict(reading))
    with blaming(path):
        result = read_query(dataset, verbatim)
        frame = result.frame(known, label)
    frame.attrs[RESULT_DIGEST] = result.digest()
    return frame


def _require_same_reading(path: Path, written: Dataset, reading: ReadSettings) -> None:
    """Refuse a query file that contradicts the command, all of whose tables are read alike."""
    for name in sorted(written.model_fields_set & ReadSettings.model_fields.keys()):
        if getattr(written, name) != getattr(reading, name):
            raise InvalidArgument(
                f"{path}: {name}: the command reads its tables with another value; "
                "give the same in both places, or leave one out"
            )
