"""The groups of settings that only the command line has, at the guest or at a host.

Each field becomes a flag. `arguments.py` says which commands take which groups.

A local host is a host that the guest starts itself, as a child process, instead of calling a
service.
"""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic.fields import FieldInfo

from hetero_boost.params import (
    MAX_BINS,
    ColumnRules,
    ComputeSettings,
    EvaluateSettings,
    ObjectiveName,
    Params,
    Unmatched,
)
from hetero_boost.protocols import ProtocolName
from hetero_boost.records import PARTY_NAME
from hetero_boost.settings import Names, Settings, as_list
from hetero_transfer.addresses import ADDRESS, MAX_PORT, split_address

# Marks for a field: it is a positional argument, and it may also be given by its flag.
POSITIONAL = "positional"
OR_FLAG = "or a flag"


def _as_sources(value: Any) -> Any:
    """Turn NAME=SOURCE texts into a mapping. Anything but text is left for pydantic to check."""
    if isinstance(value, str):
        value = [value]
    if not isinstance(value, list | tuple):
        return value
    sources = {}
    for text in value:
        name, _, source = str(text).partition("=")
        if not name or not source:
            raise ValueError("write each as NAME=SOURCE, such as telco=host.csv")
        sources[name] = source
    # A name becomes a folder's, and some file systems ignore letter case.
    if len({name.casefold() for name in sources}) < len(value):
        raise ValueError("each host needs a name of its own")
    return sources


_READS_SOURCES = BeforeValidator(_as_sources)
Sources = Annotated[dict[str, str], _READS_SOURCES]


def takes_sources(field: FieldInfo) -> bool:
    """Say whether a setting holds a file or an address for each of several names."""
    return _READS_SOURCES in field.metadata


def _checked_address(text: str) -> str:
    if not re.fullmatch(ADDRESS, text) or split_address(text)[1] > MAX_PORT:
        raise ValueError("write it as ADDRESS:PORT, such as 127.0.0.1:9100")
    return text


def _checked_month(text: str) -> str:
    if not re.fullmatch(r"[0-9]{4}-(0[1-9]|1[0-2])", text):
        raise ValueError("write it as 2027-01")
    return text


Address = Annotated[str, AfterValidator(_checked_address)]

# Declarations that several groups have in common.
# Only its text is shared: pydantic 2.11 writes a mark such as POSITIONAL into a shared `Field`.
_MODEL_HELP = "The model's directory."
_SERVICE_HELP = "The service's settings file."
_GUEST: Any = Field(None, pattern=PARTY_NAME, description="Only this guest.")
_ADMIN: Any = Field(
    None, description="ADDRESS:PORT for /livez, /readyz and /metrics, in plain HTTP. Default: none."
)
_DATA: Any = Field(description="The guest's table, or a .toml file with its SQL query.")
_LABEL: Any = Field(None, description="The column of labels.")
_MODEL_VERSION: Any = Field(
    None, ge=1, description="The version to use. By default the current one."
)
_HOST_ID: Any = Field((), description="A local host's id column. By default as --id.")
_WORKERS: Any = ComputeSettings.model_fields["workers"]
_UNMATCHED: Any = EvaluateSettings.model_fields["unmatched"]
_CATEGORICAL: Any = ColumnRules.model_fields["categorical"]
_IGNORE: Any = ColumnRules.model_fields["ignore"]
_WEIGHT: Any = Field(None, description="A column of row weights.")
_GRADIENTS: Any = Field(None, description="Your own gradient function, as MODULE:NAME.")
_OBJECTIVE: Any = Params.model_fields["objective"]
_POSITIVE: Any = Params.model_fields["positive"]
_MATCH_BY: Any = Params.model_fields["match_by"]
_MIN_MATCHED: Any = Params.model_fields["min_matched"]
_PROTOCOL: Any = Params.model_fields["protocol"]
_KEY_BITS: Any = Params.model_fields["key_bits"]
_INSECURE_KEY: Any = Params.model_fields["insecure_key"]
_BINS: Any = Params.model_fields["bins"]
_MIN_CHILD_WEIGHT: Any = Params.model_fields["min_child_weight"]


class JobOptions(Settings):
    """The table and the model of a job."""

    data: Path = _DATA
    model: Path = Field(description=_MODEL_HELP)


class HostOptions(Settings):
    """The hosts that the guest works with."""

    host: Sources = Field(
        {}, description="NAME=grpcs://ADDRESS:PORT/DATASET, or NAME=FILE for a local host."
    )
    certs: Path | None = Field(
        None, description="The directory with our key and certificate, and those that we trust."
    )
    proxy: str | None = Field(
        None, description="http://ADDRESS:PORT: reach every host service through this HTTP proxy."
    )
    host_id: Names = _HOST_ID


class LabelOptions(Settings):
    """The columns of the guest's table that hold labels and weights."""

    label: str | None = _LABEL
    weight: str | None = _WEIGHT


class FitOptions(Settings):
    """What `train` and `update` both take beside the training settings."""

    validation: Path | None = Field(None, description="A table to measure each round on.")
    validation_host: Sources = Field(
        {}, description="NAME=SOURCE: a host's table for the validation rows."
    )
    gradients: str | None = _GRADIENTS


class TrainOptions(FitOptions):
    """What kind of job `train` runs.

    The names and the order of these fields go into the digest that a stored version has of its
    command. Any change would keep `--resume` from recognising a version that is stored already.
    """

    warm_start: bool = Field(False, description="Add rounds to the current version, as the next.")
    refit: bool = Field(False, description="Train the next version from scratch.")
    resume: bool = Field(False, description="Finish the job that broke.")
    no_promote: bool = Field(False, description="Do not make the new version current.")
    promote_if_better: bool = Field(
        False,
        description="Make the new version current only if it is no worse than the current one, on "
        "the same validation rows.",
    )
    callback: Names = Field((), description="A Callback class or object, as MODULE:NAME.")
    no_own_model: bool = Field(
        False, description="Do not also train the model that `--unmatched own` scores with."
    )


class ScreenOptions(Settings):
    """The tables that `screen` reads, and where it writes."""

    data: Path = _DATA
    compare: Path | None = Field(
        None, description="The guest's table in a second period, for each column's PSI."
    )
    compare_host: Sources = Field({}, description="NAME=SOURCE: a host's table in that period.")
    out: Path | None = Field(
        None,
        description="Where to write the figures: each bin's as .csv, .tsv or .parquet, or a page "
        "with charts as .html.",
    )


class ScreenParams(Settings):
    """Those of the training settings that apply to `screen`."""

    bins: int = Field(10, ge=2, le=MAX_BINS, description="The most bins for a column's values.")
    objective: ObjectiveName | None = _OBJECTIVE
    positive: str | None = _POSITIVE
    categorical: Names = _CATEGORICAL
    ignore: Names = _IGNORE
    offset: str | None = Field(None, description="The column of offsets, which is left out.")
    validate_from: str | None = Field(
        None, description="COLUMN=VALUE: screen only the rows before this date or month."
    )
    match_by: Names = _MATCH_BY
    min_matched: float = _MIN_MATCHED
    protocol: ProtocolName = _PROTOCOL
    key_bits: int = _KEY_BITS
    insecure_key: bool = _INSECURE_KEY


class TuneOptions(Settings):
    """The table that `tune` cross-validates on, and where it writes."""

    data: Path = _DATA
    model: Path = Field(
        Path("model"),
        description="The directory of the model that the job file will train. It keeps the "
        "finished fits of a job that breaks.",
    )
    out: Path | None = Field(
        None,
        description="The job file to write, with the best settings. With --try, by default "
        "tuned.toml, or tuned-2.toml if that exists.",
    )
    gradients: str | None = _GRADIENTS


def _as_grid(value: Any) -> Any:
    """Turn NAME=VALUE,VALUE texts into a mapping, and spell its names as Python does."""
    if isinstance(value, dict):
        pairs = list(value.items())
    elif isinstance(texts := as_list(value), list):
        if not all("=" in text for text in texts):
            raise ValueError("write each as NAME=VALUE,VALUE, such as depth=3,5")
        parts = [text.partition("=") for text in texts]
        pairs = [(name, values.split(",")) for name, _, values in parts]
    else:
        return value
    grid = {name.strip().replace("-", "_"): values for name, values in pairs}
    if len(grid) < len(pairs):
        raise ValueError("give each setting once, with all of its values")
    return grid


class GridOptions(Settings):
    """The values that `tune` tries. Its one setting, `try`, has a name that Python reserves."""

    __annotations__ = {"try": Annotated[dict[str, tuple[Any, ...]], BeforeValidator(_as_grid)]}
    vars()["try"] = Field(
        {}, description="NAME=VALUE,VALUE: the values to try for a setting, such as depth=3,5."
    )

    @property
    def values(self) -> dict[str, tuple[Any, ...]]:
        """The values to try, by setting."""
        return dict(getattr(self, "try"))


class ScoringOptions(Settings):
    """The version that scores a table, and where its raw scores are kept."""

    model_version: int | None = _MODEL_VERSION
    cache: Path | None = Field(None, description="Keep raw scores here, and add only new rounds.")


class PredictOptions(Settings):
    """Where `predict` writes."""

    out: Path = Field(description="Where to write the scores: .csv, .tsv or .parquet.")


class BackTestOptions(Settings):
    """What `evaluate` gives beyond the figures of the whole table."""

    by: str | None = Field(
        None, description="Give figures for each value of this column, or each month of its dates."
    )
    compare_version: int | None = Field(
        None, ge=1, description="Also measure this version, on the same rows."
    )
    report: Path | None = Field(None, description="Write the back-test as an HTML page.")
    max_psi: float | None = Field(
        None, ge=0, description="Exit with 3 if the PSI of the scores is larger."
    )


class CheckOptions(Settings):
    """What `check` asks the hosts."""

    task: Literal["train", "predict", "match"] = Field(
        "train", description="What to ask consent for."
    )
    id: Names = Field(
        (), description="The guest's id columns, to compare their number with hosts'."
    )


class CertsOptions(Settings):
    """What `certs` makes or trusts."""

    certs: Path = Field(description="This party's directory of certificates.")
    name: str | None = Field(None, description="Make a key and a certificate with this name.")
    days: int = Field(730, ge=1, le=36500, description="How long that certificate lasts.")
    trust: Sources = Field({}, description="NAME=FILE: trust this party's or authority's file.")
    also_trust: Sources = Field(
        {}, description="NAME=FILE: trust this file beside what is trusted for NAME, for a renewal."
    )
    dns: Names = Field((), description="With --name: a DNS name for the certificate to bear.")
    ip: Names = Field((), description="With --name: an IP address for it to bear.")
    csr: Path | None = Field(
        None,
        description="With --name: write a signing request for a CA here, in place of a "
        "certificate. A key that is there already is used.",
    )


class ServeHostOptions(Settings):
    """The file that `serve-host` takes its settings from, and what this process does with it."""

    file: Annotated[Path, POSITIONAL] = Field(description="The service's settings, in TOML.")
    check: bool = Field(
        False, description="Only validate the settings, certificates and datasets, and exit."
    )
    admin: Address | None = _ADMIN
    replica: str | None = Field(
        None,
        pattern=PARTY_NAME,
        description="Answer only look-ups, beside the service on this machine, under this name.",
    )
    listen: Address | None = Field(None, description="ADDRESS:PORT, in place of the file's.")

    @model_validator(mode="after")
    def _gives_a_replica_its_own_address(self) -> Self:
        if self.replica and not (self.listen or self.check):
            raise ValueError("--replica needs --listen")
        return self


class ModelsOptions(Settings):
    """Whose models `models` lists, and what it changes first."""

    service: Path = Field(description=_SERVICE_HELP)
    guest: str | None = _GUEST
    suspend: Names = Field((), description="Refuse the model or version whose id starts so.")
    restore: Names = Field((), description="End the suspension of this model or version.")
    delete: Names = Field((), description="Delete our share of this model or version.")

    @model_validator(mode="after")
    def _changes_one_thing(self) -> Self:
        if [self.suspend, self.restore, self.delete].count(()) < 2:
            raise ValueError("give only one of --suspend, --restore and --delete")
        return self


class UsageOptions(Settings):
    """Whose use `usage` sums up, and where it writes."""

    service: Path = Field(description=_SERVICE_HELP)
    guest: str | None = _GUEST
    month: Annotated[str, AfterValidator(_checked_month)] | None = Field(
        None, description="Only this month, such as 2027-01."
    )
    out: Path | None = Field(None, description="Also write the table to this CSV file.")


class HistoryOptions(Settings):
    """A job, and whose history it is in: this user's, or a host service's."""

    job: Annotated[str | None, POSITIONAL] = Field(None, description="A job's id, or its start.")
    service: Path | None = Field(None, description="On a host: the service's settings file.")


class AbortOptions(Settings):
    """How `abort` stops jobs."""

    reason: str = Field("", max_length=200, description="What to tell the other parties.")
    release: bool = Field(
        False, description="End all our jobs at each --host, and free their snapshots."
    )


class ModelOptions(Settings):
    """The model of a command that takes no table."""

    model: Annotated[Path, POSITIONAL, OR_FLAG] = Field(description=_MODEL_HELP)


class ReportOptions(ModelOptions):
    """The version that `report` describes, and where it writes."""

    model_version: int | None = _MODEL_VERSION
    out: Path | None = Field(None, description="The page to write. By default MODEL/report.html.")


class ExportOptions(ModelOptions):
    """The version that `export` joins, the hosts' shares of it, and where it writes."""

    model_version: int | None = _MODEL_VERSION
    out: Path | None = Field(None, description="The file to write. By default MODEL/xgboost.json.")
    share: Sources = Field({}, description="NAME=FILE: the share that this host has handed over.")


class VersionsOptions(ModelOptions):
    """What `versions` changes before it lists the versions."""

    promote: int | None = Field(None, ge=1, description="Make this version current.")
    rollback: bool = Field(False, description="Go back to the version that was current before.")
    prune: Annotated[tuple[int, ...], BeforeValidator(as_list)] = Field(
        (), description="Delete this version, at all parties."
    )
    keep: int | None = Field(None, ge=1, description="Prune all but the current and the N newest.")

    @model_validator(mode="after")
    def _moves_one_way(self) -> Self:
        if self.promote and self.rollback:
            raise ValueError("give either --promote or --rollback")
        return self


class VerifyOptions(Settings):
    """The folder that `verify` checks."""

    model: Annotated[Path | None, POSITIONAL, OR_FLAG] = Field(
        None, description="At the guest: the model's directory."
    )
    state: Path | None = Field(None, description="On a host: its state folder.")
    service: Path | None = Field(None, description="On a host: the service's settings file.")

    @model_validator(mode="after")
    def _names_one_folder(self) -> Self:
        if [self.model, self.state, self.service].count(None) != 2:
            raise ValueError("give one of --model, --state and --service")
        return self


class TableOptions(Settings):
    """The table of a command that runs no job."""

    file: Annotated[Path, POSITIONAL] = Field(description="The table.")
    label: str | None = _LABEL


class InspectOptions(TableOptions):
    """The table that `inspect` reads, and the training settings that its warnings depend on."""

    weight: str | None = _WEIGHT
    categorical: Names = _CATEGORICAL
    ignore: Names = _IGNORE
    objective: ObjectiveName | None = _OBJECTIVE
    bins: int = _BINS
    min_child_weight: float = _MIN_CHILD_WEIGHT


class SplitOptions(Settings):
    """How `split` deals a table's columns and rows out to the parties."""

    out: Path = Field(Path(), description="The directory for the parties' files.")
    hosts: int = Field(1, ge=1, le=64, description="How many hosts get columns.")
    guest_column: Names = Field(
        (), description="The guest keeps this column. By default the parties take turns."
    )
    overlap: float = Field(
        1, gt=0, le=1, description="The fraction of the rows that each host knows."
    )
    test: float = Field(0, ge=0, lt=1, description="The fraction of the guest's rows for test.csv.")
    seed: int = Field(0, ge=0, description="Chooses those rows.")


class ServeScoresOptions(Settings):
    """The model that `serve-scores` serves, and how."""

    model: Path = Field(description=_MODEL_HELP)
    port: int = Field(8080, ge=0, le=MAX_PORT, description="The port. 0 takes a free one.")
    bind: str = Field(
        "127.0.0.1", description="The address. Off loopback it needs a token and TLS."
    )
    admin: Address | None = _ADMIN
    token_file: Path | None = Field(None, description="Holds the token that callers must send.")
    tls_cert: Path | None = Field(None, description="The service's certificate chain, in PEM.")
    tls_key: Path | None = Field(None, description="Its key, in PEM.")
    max_body_bytes: int = Field(1 << 20, ge=64, description="The largest request.")
    lookup_seconds: float = Field(1, gt=0, le=60, description="How long a host has to answer.")
    unmatched: Unmatched = _UNMATCHED
    fallback: bool = Field(
        False,
        description="While a host is down, give marked scores, not 503: averages, or with "
        "`--unmatched own` those of our own columns alone.",
    )


class UpdateOptions(FitOptions):
    """The model that `update` adds rows to, the rows, and whom it tells of each update."""

    model: Annotated[Path, POSITIONAL, OR_FLAG] = Field(description=_MODEL_HELP)
    data: Path | None = Field(None, description="Labelled rows to add.")
    on_new_version: str | None = Field(None, description="Called with (old, new), as MODULE:NAME.")
    on_update: str | None = Field(None, description="Called with each summary, as MODULE:NAME.")


class AuditOptions(Settings):
    """The tables of all parties, which whoever runs `audit` must hold, or a host's alone."""

    data: Path | None = Field(
        None, description="The guest's table. Without it, a guest and its labels are made up."
    )
    made_up_rows: int = Field(
        10_000, ge=100, description="Without --data: how many of the host's people the guest has."
    )
    host: Sources = Field({}, description="NAME=FILE: a host's table.")
    host_id: Names = _HOST_ID
    workers: int | None = _WORKERS
