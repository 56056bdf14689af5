"""A Parquet file, or a folder of them."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from hetero_pipelines.tables import limits


def read_parquet(path: Path) -> Any:
    facts = pyarrow.parquet.read_metadata(path)
    limits.require_shape(facts.num_rows, facts.num_columns)
    unpacked = sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups))
    limits.require_size(path.stat().st_size, max(unpacked, facts.num_rows * facts.num_columns))
    frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    return pa.Table.from_pandas(frame, preserve_index=False)
