"""Writes settings.md from the declarations of the settings. `make reference` runs it."""

from pathlib import Path

from hetero_boost.settings import fields
from hetero_boost.wire.outcomes import Outcome
from hetero_pipelines.cli import flags
from hetero_pipelines.cli.catalogue import AUDIENCES, COMMANDS
from hetero_pipelines.cli.failures import EXIT_CODES
from hetero_pipelines.cli.headings import settings_by_heading
from hetero_pipelines.cli.parser import example_of
from hetero_pipelines.hosting.settings import GuestPolicy, ServiceDataset, ServiceSettings

PAGE = Path(__file__).with_name("settings.md")

INTRODUCTION = """\
# Settings

<!-- Written by `make reference`. -->

This page lists the flags of each command, and then the keys of [host.toml](#hosttoml) and the
[exit codes](#output-and-exit-codes). `hetero-boost COMMAND --help` prints the same flags.

A flag that names a column, a host or a metric may be repeated. In Python and in a job file,
`--learning-rate` is spelt `learning_rate`. Where a setting has another name in XGBoost, its row
gives that name. Only ours is accepted.
"""

CAUSES = {
    Outcome.INTERNAL_ERROR: "a bug in hetero-boost",
    Outcome.INVALID_ARGUMENT: "flags or settings",
    Outcome.DATA_ERROR: "this party's table or model",
    Outcome.PEER_ERROR: "another party refused or aborted, or its data is wrong",
    Outcome.PEER_UNAVAILABLE: "another party cannot be reached or was lost; a retry may work",
    Outcome.SYSTEM_ERROR: "this machine, as with a full disk",
    Outcome.INTERRUPTED: "Ctrl-C, SIGTERM or `hetero-boost abort`",
}

# A table with fewer rows is written out again, since a link would be no shorter to read.
FEWEST_ROWS_TO_LINK = 3


def page():
    """Return the whole page."""
    lines = [INTRODUCTION, *contents()]
    links = {}
    for command in COMMANDS.values():
        lines += command_section(command, links)
    lines += host_toml_sections()
    lines += exit_codes_section()
    return "\n".join(lines) + "\n"


def contents():
    """Return a line of links to the commands for each kind of user."""
    lines = []
    for audience in AUDIENCES:
        names = [name for name, command in COMMANDS.items() if command.audience == audience]
        lines.append(f"- {audience}: " + ", ".join(f"[`{name}`](#{name})" for name in names))
    return [*lines, ""]


def command_section(command, links):
    """Return a command's section. `links` has a link to each table so far, and gains this one's."""
    lines = [f"## {command.name}", "", f"{command.summary} {command.details}", ""]
    lines += ["```text", example_of(command), "```", ""]
    if command.takes_job_file:
        lines += ["It also takes these settings from a file: [`--config`](jobs.md#job-files).", ""]
    sections = settings_by_heading(command.arguments)
    shared = []
    for heading, settings in sections.items():
        rows = tuple(flag_row(name, field) for name, field in settings.items())
        if rows in links and len(rows) >= FEWEST_ROWS_TO_LINK:
            shared.append(links[rows])
            continue
        if len(sections) > 1:
            lines += [f"### {command.name}: {heading.lower()}", ""]
            anchor = f"{command.name} {heading}".lower().replace(" ", "-")
            links[rows] = f"[{heading.lower()}](#{anchor})"
        lines += table(rows)
    if shared:
        lines += [f"`{command.name}` also takes the flags for {', '.join(shared)}.", ""]
    return lines


def host_toml_sections():
    """Return a section for the top of host.toml, and one for each kind of table in it."""
    lines = []
    for title, group in (
        ("host.toml", ServiceSettings),
        ("host.toml: [datasets.NAME]", ServiceDataset),
        ("host.toml: [guests.NAME]", GuestPolicy),
    ):
        rows = [row([name], field, field.description) for name, field in group.model_fields.items()]
        lines += [f"## {title}", "", *table(rows)]
    return lines


def exit_codes_section():
    lines = [
        "## Output and exit codes",
        "",
        "Messages go to standard error. With `--json`, standard output is one object. It has "
        "`outcome` and, on a failure, `party` and `message`.",
        "",
        "| Exit | `outcome` | Cause |",
        "| --- | --- | --- |",
    ]
    for outcome, code in EXIT_CODES.items():
        lines.append(f"| {code} | `{outcome}` | {CAUSES.get(outcome, '')} |")
    return lines


def table(rows):
    return ["| Setting | Default | Range | Meaning |", "| --- | --- | --- | --- |", *rows, ""]


def flag_row(name, field):
    """Return the row of a setting as the command line spells it."""
    spellings = [name.upper()] if flags.is_positional(field) else flags.flags_of(name)
    return row(spellings, field, flags.name_flags(field.description))


def row(spellings, field, meaning):
    names = ", ".join(f"`{spelling}`" for spelling in spellings)
    default = "required" if field.is_required() else fields.default_text(field)
    allowed = ", ".join([*fields.bounds(field), *fields.choices(field)])
    allowed = allowed.replace(">=", "≥").replace("<=", "≤")
    return f"| {names} | {default} | {allowed} | {meaning} |"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
