"""The arguments of each command, at the guest or at a host: a class whose fields are its groups.

A command has one flag for each setting of those groups. The groups are checked in the order in
which they stand, so that order decides which of several mistakes is reported.

The classes have no `==` and `repr`, which nothing uses and which take time to make at each start.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from hetero_boost.audit.settings import Defences
from hetero_boost.params import (
    ComputeSettings,
    ConnectionSettings,
    DisplaySettings,
    EvaluateSettings,
    Params,
    PredictSettings,
    ReasonSettings,
    TuneSettings,
)
from hetero_boost.settings import Settings
from hetero_pipelines.cli.options import (
    AbortOptions,
    AuditOptions,
    BackTestOptions,
    CertsOptions,
    CheckOptions,
    ExportOptions,
    GridOptions,
    HistoryOptions,
    HostOptions,
    InspectOptions,
    JobOptions,
    LabelOptions,
    ModelsOptions,
    PredictOptions,
    ReportOptions,
    ScoringOptions,
    ScreenOptions,
    ScreenParams,
    ServeHostOptions,
    ServeScoresOptions,
    SplitOptions,
    TableOptions,
    TrainOptions,
    TuneOptions,
    UpdateOptions,
    UsageOptions,
    VerifyOptions,
    VersionsOptions,
)
from hetero_pipelines.tables.settings import FileSettings, ReadSettings
from hetero_pipelines.updates.settings import UpdateSettings


@dataclass(frozen=True, eq=False, repr=False)
class DemoArguments:
    """What `hetero-boost demo` was given, which is nothing."""


@dataclass(frozen=True, eq=False, repr=False)
class ScreenArguments:
    """What `hetero-boost screen` was given."""

    options: ScreenOptions
    hosts: HostOptions
    computing: ComputeSettings
    connecting: ConnectionSettings
    reading: ReadSettings
    labels: LabelOptions
    params: ScreenParams


@dataclass(frozen=True, eq=False, repr=False)
class TrainArguments:
    """What `hetero-boost train` was given."""

    job: JobOptions
    hosts: HostOptions
    computing: ComputeSettings
    connecting: ConnectionSettings
    reading: ReadSettings
    labels: LabelOptions
    options: TrainOptions
    params: Params


@dataclass(frozen=True, eq=False, repr=False)
class TuneArguments:
    """What `hetero-boost tune` was given."""

    grid: GridOptions
    tuning: TuneSettings
    options: TuneOptions
    hosts: HostOptions
    computing: ComputeSettings
    connecting: ConnectionSettings
    reading: ReadSettings
    labels: LabelOptions
    params: Params


@dataclass(frozen=True, eq=False, repr=False)
class PredictArguments:
    """What `hetero-boost predict` was given."""

    job: JobOptions
    hosts: HostOptions
    computing: ComputeSettings
    connecting: ConnectionSettings
    reading: ReadSettings
    options: PredictOptions
    version: ScoringOptions
    scoring: PredictSettings


@dataclass(frozen=True, eq=False, repr=False)
class EvaluateArguments:
    """What `hetero-boost evaluate` was given."""

    job: JobOptions
    hosts: HostOptions
    computing: ComputeSettings
    connecting: ConnectionSettings
    reading: ReadSettings
    labels: LabelOptions
    version: ScoringOptions
    scoring: EvaluateSettings
    options: BackTestOptions


@dataclass(frozen=True, eq=False, repr=False)
class UpdateArguments:
    """What `hetero-boost update` was given."""

    options: UpdateOptions
    updating: UpdateSettings
    hosts: HostOptions
    computing: ComputeSettings
    connecting: ConnectionSettings
    reading: ReadSettings
    labels: LabelOptions
    params: Params


@dataclass(frozen=True, eq=False, repr=False)
class VersionsArguments:
    """What `hetero-boost versions` was given."""

    options: VersionsOptions
    hosts: HostOptions


@dataclass(frozen=True, eq=False, repr=False)
class ReportArguments:
    """What `hetero-boost report` was given."""

    options: ReportOptions


@dataclass(frozen=True, eq=False, repr=False)
class ExportArguments:
    """What `hetero-boost export` was given."""

    options: ExportOptions


@dataclass(frozen=True, eq=False, repr=False)
class CheckArguments:
    """What `hetero-boost check` was given."""

    hosts: HostOptions
    connecting: ConnectionSettings
    options: CheckOptions
    params: Params


@dataclass(frozen=True, eq=False, repr=False)
class ServeScoresArguments:
    """What `hetero-boost serve-scores` was given."""

    options: ServeScoresOptions
    hosts: HostOptions
    reading: ReadSettings
    reasons: ReasonSettings
    display: DisplaySettings


@dataclass(frozen=True, eq=False, repr=False)
class ServeHostArguments:
    """What `hetero-boost serve-host` was given."""

    options: ServeHostOptions


@dataclass(frozen=True, eq=False, repr=False)
class ModelsArguments:
    """What `hetero-boost models` was given."""

    options: ModelsOptions


@dataclass(frozen=True, eq=False, repr=False)
class UsageArguments:
    """What `hetero-boost usage` was given."""

    options: UsageOptions


@dataclass(frozen=True, eq=False, repr=False)
class InspectArguments:
    """What `hetero-boost inspect` was given."""

    options: InspectOptions
    reading: ReadSettings


@dataclass(frozen=True, eq=False, repr=False)
class SplitArguments:
    """What `hetero-boost split` was given."""

    table: TableOptions
    locating: FileSettings
    options: SplitOptions


@dataclass(frozen=True, eq=False, repr=False)
class AuditArguments:
    """What `hetero-boost audit` was given."""

    options: AuditOptions
    reading: ReadSettings
    labels: LabelOptions
    defences: Defences
    params: Params


@dataclass(frozen=True, eq=False, repr=False)
class CertsArguments:
    """What `hetero-boost certs` was given."""

    options: CertsOptions


@dataclass(frozen=True, eq=False, repr=False)
class JobsArguments:
    """What `hetero-boost jobs` was given."""

    history: HistoryOptions


@dataclass(frozen=True, eq=False, repr=False)
class AbortArguments:
    """What `hetero-boost abort` was given."""

    history: HistoryOptions
    options: AbortOptions
    hosts: HostOptions


@dataclass(frozen=True, eq=False, repr=False)
class VerifyArguments:
    """What `hetero-boost verify` was given."""

    options: VerifyOptions
    hosts: HostOptions


Arguments = (
    DemoArguments
    | ScreenArguments
    | TrainArguments
    | TuneArguments
    | PredictArguments
    | EvaluateArguments
    | UpdateArguments
    | VersionsArguments
    | ReportArguments
    | ExportArguments
    | CheckArguments
    | ServeScoresArguments
    | ServeHostArguments
    | ModelsArguments
    | UsageArguments
    | InspectArguments
    | SplitArguments
    | AuditArguments
    | CertsArguments
    | JobsArguments
    | AbortArguments
    | VerifyArguments
)


def groups_of(arguments: type[Arguments]) -> Mapping[str, type[Settings]]:
    """Return a command's groups of settings, by the name of the field that holds each."""
    return {field.name: cast(type[Settings], field.type) for field in dataclasses.fields(arguments)}
