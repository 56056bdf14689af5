"""A query's result, as the text that an export of it would hold."""

import os
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from hetero_boost.errors import DataError, InvalidArgument
from hetero_pipelines.extras import extra
from hetero_pipelines.tables.reader import as_frame
from hetero_pipelines.tables.settings import Dataset

_BATCH_ROWS = 50_000


def database_url(dataset: Dataset) -> str:
    url = os.environ.get(dataset.url_env) if dataset.url_env else dataset.url
    if not url:
        raise InvalidArgument(f"url_env: the variable {dataset.url_env} is not set")
    return url


def read_query(dataset: Dataset, verbatim: Sequence[str]) -> pd.DataFrame:
    url = database_url(dataset)
    with extra("sql"):
        import sqlalchemy
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:  # never committed
            options = connection.execution_options(no_parameters=True, stream_results=True)
            result = options.exec_driver_sql(dataset.query or "")
            schema = pa.schema([(name, pa.large_string()) for name in list(result.keys())])
            batches = [
                pa.record_batch(
                    [_texts(column) for column in zip(*rows, strict=True)], schema=schema
                )
                for rows in result.partitions(_BATCH_ROWS)
            ]
    except (sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
        problem = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise DataError(f"the query failed: {problem}", "its table cannot be read") from None
    reading = dataset.model_copy(update={"decimal": dataset.decimal or "."})
    return as_frame(pa.Table.from_batches(batches, schema), reading, verbatim)


def _texts(cells: Sequence[object]) -> list[str | None]:
    return [None if cell is None else str(cell) for cell in cells]
