"""Sorts a command's settings under the headings of its `--help`. It belongs to no party.

The reference page, docs/settings.md, has the same headings.
"""

from enum import StrEnum

from pydantic.fields import FieldInfo

from hetero_boost.audit.settings import Defences
from hetero_boost.params import (
    ComputeSettings,
    ConnectionSettings,
    EvaluateSettings,
    Params,
    PredictSettings,
)
from hetero_boost.settings import Settings
from hetero_pipelines.cli import options
from hetero_pipelines.cli.arguments import Arguments, groups_of
from hetero_pipelines.tables.settings import FileSettings, ReadSettings
from hetero_pipelines.updates.settings import UpdateSettings


class Heading(StrEnum):
    """The headings, in the order in which they are shown."""

    MAIN = "Main settings"
    DATA = "Data"
    HOSTS = "Hosts"
    VERSIONS = "Versions"
    SCORES = "Scores"
    DEFENCES = "Defences to try"
    TREES = "Trees"
    OBJECTIVE = "Objective"
    VALIDATION = "Validation"
    PRIVACY = "Privacy"
    COLUMNS = "Columns"
    READING = "Reading tables"
    WAITING = "Slow or absent hosts"
    COMPUTING = "Computing"
    OWN_CODE = "Your own code"


# A setting stands under its group's heading. A group that is not listed has the main settings.
_HEADING_OF_GROUP: dict[type[Settings], Heading] = {
    options.JobOptions: Heading.DATA,
    options.ScreenOptions: Heading.DATA,
    options.ScreenParams: Heading.COLUMNS,
    options.TuneOptions: Heading.DATA,
    options.LabelOptions: Heading.DATA,
    options.TableOptions: Heading.DATA,
    options.InspectOptions: Heading.DATA,
    options.AuditOptions: Heading.DATA,
    options.UpdateOptions: Heading.DATA,
    options.HostOptions: Heading.HOSTS,
    options.TrainOptions: Heading.VERSIONS,
    options.PredictOptions: Heading.DATA,
    options.BackTestOptions: Heading.SCORES,
    options.ScoringOptions: Heading.SCORES,
    UpdateSettings: Heading.DATA,
    EvaluateSettings: Heading.SCORES,
    PredictSettings: Heading.SCORES,
    Defences: Heading.DEFENCES,
    Params: Heading.TREES,
    FileSettings: Heading.READING,
    ReadSettings: Heading.READING,
    ConnectionSettings: Heading.WAITING,
    ComputeSettings: Heading.COMPUTING,
}

# These settings stand under another heading than their group's, in every command that has them.
_SETTINGS_UNDER = {
    Heading.DATA: "id match_by offset",
    Heading.HOSTS: "host host_id min_matched",
    Heading.OBJECTIVE: "objective positive huber_delta tweedie_power class_weight",
    Heading.VALIDATION: "validation validation_host metrics holdout holdout_by validate_from "
    "early_stopping_rounds early_stopping_watch tol",
    Heading.PRIVACY: "guest_rounds protocol hide_partitions share_metrics key_bits insecure_key",
    Heading.COLUMNS: "categorical ignore monotone",
    Heading.SCORES: "points reason_text shap reasons reasons_towards",
    Heading.COMPUTING: "workers",
    Heading.OWN_CODE: "gradients callback on_new_version on_update",
}
_HEADING_OF_SETTING = {
    name: heading for heading, names in _SETTINGS_UNDER.items() for name in names.split()
}


def settings_by_heading(arguments: type[Arguments]) -> dict[Heading, dict[str, FieldInfo]]:
    """Return the declaration of each of a command's settings, by heading and then by name."""
    sections: dict[Heading, dict[str, FieldInfo]] = {heading: {} for heading in Heading}
    for group in groups_of(arguments).values():
        usual_heading = _HEADING_OF_GROUP.get(group, Heading.MAIN)
        for name, field in group.model_fields.items():
            sections[_HEADING_OF_SETTING.get(name, usual_heading)][name] = field
    return {heading: settings for heading, settings in sections.items() if settings}
