"""From what users say about hosts to open connections."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pandas as pd

from hetero_boost.errors import InvalidArgument, some
from hetero_boost.job import HostLink, check_host_name
from hetero_boost.workers import worker_count
from hetero_pipelines.host_process import HostProcess
from hetero_pipelines.tables.settings import Reading

HostSource = str | os.PathLike[str] | pd.DataFrame


@contextmanager
def connect(
    hosts: Mapping[str, HostSource],
    *,
    validation: Mapping[str, HostSource] | None = None,
    model_dir: str | os.PathLike[str] | None = None,
    host_id: str | Sequence[str] = (),
    workers: int | None = None,
) -> Iterator[dict[str, HostLink]]:
    """Yield the hosts for a `Guest`.

    A path or a DataFrame starts a host process on this machine, which keeps its shares under
    `model_dir`. A file's id columns are `host_id`, by default named as the guest's index.
    `validation` gives a host another table for the validation rows.
    """
    with open_links(hosts, validation or {}, model_dir, Reading(id=host_id), workers) as links:
        yield links


@contextmanager
def open_links(
    hosts: Mapping[str, HostSource],
    validation: Mapping[str, HostSource],
    model_dir: str | os.PathLike[str] | None,
    reading: Reading,
    workers: int | None,
) -> Iterator[dict[str, HostLink]]:
    for name in hosts:
        check_host_name(name)
    if validation.keys() - hosts.keys():
        raise InvalidArgument(
            f"validation is given for unknown hosts: {some(validation.keys() - hosts.keys())}"
        )
    with ExitStack() as stack:
        links = {}
        for name, source in hosts.items():
            if model_dir is None:
                text = "without model_dir, local hosts' shares last only as long as the connection"
                warnings.warn(text, stacklevel=5)
                model_dir = stack.enter_context(tempfile.TemporaryDirectory())
            given = {"main": source} | (
                {"validation": validation[name]} if name in validation else {}
            )
            tables = {k: s if isinstance(s, pd.DataFrame) else Path(s) for k, s in given.items()}
            orders = {
                "shares": str(Path(model_dir, "hosts", name).absolute()),
                "reading": reading.model_dump(),
                "workers": worker_count(workers),
            }
            process = stack.enter_context(closing(HostProcess(name, tables, orders)))
            links[name] = HostLink(process, "main", list(tables)[-1], local=True)
        yield links
