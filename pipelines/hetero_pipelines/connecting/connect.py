"""The guest turns what its user says about each host into a link that jobs can call.

A local host is a host that the guest starts itself, as a child process, instead of calling a
service.
"""

import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from hetero_boost.errors import InvalidArgument, quote_first
from hetero_boost.guest.hosts import HostLink, Hosts, check_party_name
from hetero_boost.params import ConnectionSettings
from hetero_boost.settings import unknown_setting
from hetero_boost.wire.public_errors import public_errors
from hetero_boost.workers.choose import worker_count
from hetero_pipelines.connecting.local_process import HostProcess
from hetero_pipelines.connecting.services import Dialler, parse_url
from hetero_pipelines.hosting.local_orders import MAIN_DATASET, VALIDATION_DATASET
from hetero_pipelines.storage.files import as_path
from hetero_pipelines.tables.settings import ReadSettings

Folder = str | os.PathLike[str]
HostSource = Folder | pd.DataFrame  # a service's URL, or a local host's file or table

_OWN_KEYWORDS = ("hosts", "certs", "validation", "model_dir", "host_id", "workers", "proxy")
_FRAMES_TO_USER = 6  # from `open_hosts`, through `connect` and `contextlib`, to the user's line


@contextmanager
def connect(
    hosts: Mapping[str, HostSource],
    *,
    certs: Folder | None = None,
    validation: Mapping[str, HostSource] | None = None,
    model_dir: Folder | None = None,
    host_id: str | Sequence[str] = (),
    workers: int | None = None,
    proxy: str | None = None,
    **connecting: Any,
) -> Iterator[Hosts]:
    """Open the hosts for a `Guest`, for the length of a `with` block.

    Nobody is called until a job starts. So a host that is down, or a local host's file that
    cannot be read, shows as an error of the first job.

    Parameters
    ----------
    hosts : mapping
        A source for each host, by the name that the model will know it by.
        "grpcs://ADDRESS:PORT/DATASET" is another party's service. A DataFrame indexed by id, the
        path of a table, or the path of a TOML file of settings starts a local host: a process on
        this machine, which ends with the block.
    certs : str or path, optional
        The folder with the guest's key and certificate, and with the certificates that it trusts,
        as `hetero-boost certs` makes it. A service needs it.
    validation : mapping, optional
        For some of the hosts, another source for the validation rows. A service's must be at the
        same address.
    model_dir : str or path, optional
        The model's directory, under which local hosts keep their shares. Without it the shares are
        lost when the block ends, and there is a warning.
    host_id : str or sequence of str, optional
        The id columns of local hosts' files. By default they are named as the guest's index is.
    workers : int, optional
        The number of threads of each local host. By default one for each core.
    proxy : str, optional
        "http://ADDRESS:PORT" of an HTTP proxy, through which every service is reached. Any
        credentials come from HETERO_BOOST_PROXY_USER and HETERO_BOOST_PROXY_PASSWORD.
    **connecting
        Any of the six settings below, which say how long the guest waits for its hosts.
    timeout : float, default 30
        The seconds within which a dead or frozen party is noticed.
    patience : float, default 3600
        The seconds that a live party may take over one message.
    retry_seconds : float, default 300
        How long to keep trying a service that is busy, or that was lost during a job.
    optional_host : str or sequence of str, optional
        The hosts without which training may go ahead.
    min_hosts : int, default 1
        With optional hosts, the fewest hosts in all that training needs.
    join_seconds : float, default 60
        How long optional hosts have to join.

    Yields
    ------
    mapping
        The hosts by name, to pass to `Guest`.

    Raises
    ------
    InvalidArgument
        If an argument or a setting is wrong. An unknown keyword raises `UnknownSetting`.
    CertificateError
        If a key or a certificate in `certs` is missing or cannot be used.
    DataError
        If a host's DataFrame has ids or columns that cannot be used.
    MachineError
        If a local host cannot be started.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> from hetero_boost import Guest, Params
    >>> from hetero_pipelines import connect
    >>> ours = pd.DataFrame({"age": [30] * 40})
    >>> theirs = pd.DataFrame({"calls": range(40)})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with connect({"telco": theirs}, model_dir=folder, timeout=60) as hosts:
    ...         model = Guest(hosts).fit(ours, theirs.calls > 19, Params(rounds=1))
    >>> model.summary["importance"][0]["party"]
    'telco'
    """
    for name in connecting:
        if name not in ConnectionSettings.model_fields:
            raise unknown_setting(name, [*_OWN_KEYWORDS, *ConnectionSettings.model_fields])
    settings = ConnectionSettings(**connecting)
    reading = ReadSettings(id=host_id)
    if validation is None:
        validation = {}

    # Only opening and closing are ours. An error of the user's block passes through unchanged.
    stack = ExitStack()
    with public_errors():
        opening = open_hosts(hosts, validation, certs, model_dir, reading, workers, settings, proxy)
        opened = stack.enter_context(opening)
    try:
        yield opened
    finally:
        with public_errors():
            stack.close()


@contextmanager
def open_hosts(
    hosts: Mapping[str, HostSource],
    validation: Mapping[str, HostSource],
    certs: Folder | None,
    model_dir: Folder | None,
    reading: ReadSettings,
    workers: int | None,
    connecting: ConnectionSettings,
    proxy: str | None,
) -> Iterator[Hosts]:
    """Yield a link to each host, and close them all afterwards. `connect` describes the arguments.

    A local host's file is read with `reading`, unless it is a settings file.
    """
    _check_names(hosts, validation, connecting)
    dialler = Dialler(certs, proxy, connecting)
    with ExitStack() as stack:
        links = {}
        for name, source in hosts.items():
            sources = {MAIN_DATASET: source}
            if name in validation:
                sources[VALIDATION_DATASET] = validation[name]
            if any(is_service(source) for source in sources.values()):
                links[name] = _link_to_service(stack, name, sources, dialler)
                continue
            if model_dir is None:
                text = (
                    "without `model_dir`, local hosts' shares last only as long as the connection"
                )
                warnings.warn(text, stacklevel=_FRAMES_TO_USER)
                model_dir = stack.enter_context(tempfile.TemporaryDirectory())
            process = HostProcess(
                name,
                {dataset: _as_table(name, source) for dataset, source in sources.items()},
                shares_folder=as_path("model_dir", model_dir) / "hosts" / name,
                reading=reading,
                workers=worker_count(workers),
                connecting=connecting,
            )
            stack.callback(process.close)
            validation_dataset = VALIDATION_DATASET if name in validation else MAIN_DATASET
            links[name] = HostLink(process, MAIN_DATASET, validation_dataset, local=True)
        yield Hosts(links, connecting)


def is_service(source: HostSource) -> bool:
    """Say whether a host's source is meant as a service's URL, be it well formed or not."""
    return isinstance(source, str) and "://" in source


def _check_names(
    hosts: Mapping[str, HostSource],
    validation: Mapping[str, HostSource],
    connecting: ConnectionSettings,
) -> None:
    """Refuse a name that cannot be a host's, and a setting about hosts that are not there."""
    for argument, sources in (("hosts", hosts), ("validation", validation)):
        if not isinstance(sources, Mapping):
            raise InvalidArgument(f"{argument}: should be a dictionary of sources by host name")
    for name in hosts:
        check_party_name(name)
    unknown = {*validation, *connecting.optional_host} - hosts.keys()
    if unknown:
        raise InvalidArgument(f"no host is named {quote_first(sorted(unknown, key=str))}")
    if connecting.optional_host and connecting.min_hosts > len(hosts):
        raise InvalidArgument(f"min_hosts: there are only {len(hosts)} hosts")


def _as_table(name: str, source: HostSource) -> Path | pd.DataFrame:
    """Return a local host's source as a path or a DataFrame, and refuse anything else."""
    if isinstance(source, pd.DataFrame):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InvalidArgument(f"host {name} should be a DataFrame, a path or a service's URL")
    return as_path(f"host {name}", source)


def _link_to_service(
    stack: ExitStack, name: str, sources: Mapping[str, HostSource], dialler: Dialler
) -> HostLink:
    """Make the link to a host service, without dialling it yet. `stack` will close it."""
    main = parse_url(name, sources[MAIN_DATASET])
    validation = main
    if VALIDATION_DATASET in sources:
        validation = parse_url(name, sources[VALIDATION_DATASET])
    if validation.addresses[0] != main.addresses[0]:
        raise InvalidArgument(f"host {name} must serve validation from the same address")
    client = dialler.client(name, main.addresses[0])  # any others answer only look-ups
    stack.enter_context(closing(client))
    return HostLink(client, main.dataset, validation.dataset, service=True)
