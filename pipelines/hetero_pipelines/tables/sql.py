"""Runs a SQL query within its time limits. The guest and hosts both use it.

`sql_cells` says what becomes of the result's cells.
"""

import concurrent.futures
import math
import os
import re
import threading
from collections.abc import Sequence
from typing import Any

from hetero_boost.errors import DataError, InvalidArgument
from hetero_pipelines.extras import extra
from hetero_pipelines.tables import limits
from hetero_pipelines.tables.errors import unreadable
from hetero_pipelines.tables.passwords import without_passwords
from hetero_pipelines.tables.settings import Dataset
from hetero_pipelines.tables.sql_cells import QueryResult
from hetero_transfer.background import run_in_background

_BATCH_ROWS = 50_000  # held as Python objects at a time
_TAKE_CONNECT_TIMEOUT = ("psycopg", "psycopg2", "pymysql", "mysqldb")  # drivers


def database_url(dataset: Dataset) -> str:
    """Return the URL of a dataset's database, from its settings or from the environment."""
    if dataset.url_env and not re.fullmatch(r"[\w.-]+", dataset.url_env):  # so do not quote it
        raise InvalidArgument("url_env: give the name of a variable; a URL itself goes in url")
    url = os.environ.get(dataset.url_env) if dataset.url_env else dataset.url
    if not url:
        raise InvalidArgument(f"url_env: the variable {dataset.url_env} is not set")
    return url


def read_query(dataset: Dataset, verbatim: Sequence[str]) -> QueryResult:
    """Run a dataset's query, and return its result. Its transaction is never committed.

    `verbatim` names the columns that keep their spelling. Raises DataError if the query fails, or
    if it or the connection takes too long.
    """
    query = _Query(dataset, verbatim)
    # No limit is common to all drivers, and none of theirs holds if the server stops answering.
    running = run_in_background(query.run)
    running.add_done_callback(lambda _: query.connecting_ended.set())
    if not query.connecting_ended.wait(dataset.connect_seconds):
        run_in_background(query.cancel)
        raise _too_slow("connecting to the database", "connect_seconds", dataset.connect_seconds)
    if concurrent.futures.wait([running], dataset.query_seconds).not_done:
        run_in_background(query.cancel)
        raise _too_slow("the query", "query_seconds", dataset.query_seconds)
    return running.result()


class _Query:
    """One run of a dataset's query, which another thread may cancel."""

    def __init__(self, dataset: Dataset, verbatim: Sequence[str]) -> None:
        with extra("sql"):
            import sqlalchemy
        self._sqlalchemy = sqlalchemy
        self._dataset = dataset
        self._verbatim = verbatim
        self._url = database_url(dataset)
        self._driver_connection: Any = None
        self._cancelled = threading.Event()
        self.connecting_ended = threading.Event()

    def run(self) -> QueryResult:
        """Connect and fetch. A failure keeps nothing of the driver's error but its first line."""
        try:
            return self._fetch()
        except DataError:
            raise
        except Exception as error:  # drivers and the parser of URLs raise errors of any class
            cause = getattr(error, "orig", None) or error  # the driver's own, if there is one
            first_line = without_passwords(str(cause), self._url).split("\n")[0]
        raise unreadable(f"the query failed: {first_line}")

    def cancel(self) -> None:
        """Ask the database to stop working on the query, if its driver has a way to."""
        self._cancelled.set()
        for method in ("interrupt", "cancel"):  # as SQLite and PostgreSQL call it
            if hasattr(self._driver_connection, method):
                getattr(self._driver_connection, method)()

    def _fetch(self) -> QueryResult:
        with self._engine().connect() as connection:
            self._driver_connection = connection.connection.driver_connection
            self.connecting_ended.set()
            self._require_wanted()
            # With no parameters, the driver leaves a % in the query alone.
            streaming = connection.execution_options(no_parameters=True, stream_results=True)
            rows = streaming.exec_driver_sql(self._dataset.query or "")
            names = list(rows.keys())
            has_dates = connection.dialect.name != "sqlite"
            result = QueryResult(names, self._dataset, self._verbatim, has_dates=has_dates)
            for batch in rows.partitions(_BATCH_ROWS):
                self._require_wanted()
                result.add(batch)
                limits.require_shape(result.rows, len(names))
        return result

    def _engine(self) -> Any:
        url = self._sqlalchemy.make_url(self._url)
        file = url.database or ":memory:"
        is_plain_sqlite = (
            url.get_backend_name() == "sqlite" and not url.username and "uri" not in url.query
        )
        if is_plain_sqlite and file != ":memory:" and not os.path.exists(file):
            raise unreadable(f"no such file: {file}")  # which SQLite would create
        options = {}
        if url.get_driver_name() in _TAKE_CONNECT_TIMEOUT and "connect_timeout" not in url.query:
            # So that this thread ends too, soon after it has been given up on.
            options["connect_timeout"] = math.ceil(self._dataset.connect_seconds) + 1
        pool = self._sqlalchemy.NullPool
        return self._sqlalchemy.create_engine(url, poolclass=pool, connect_args=options)

    def _require_wanted(self) -> None:
        if self._cancelled.is_set():
            raise unreadable("the query was cancelled")


def _too_slow(step: str, setting: str, seconds: float) -> DataError:
    return DataError(
        f"{step} took over {seconds:g} seconds; check the database, or raise {setting} "
        "in the dataset's settings",
        shared="its database did not answer in time",
    )
