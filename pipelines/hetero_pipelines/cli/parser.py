"""Turns the words after `hetero-boost` into a command's checked arguments, and prints `--help`.

The guest and hosts both use it. Click parses and lays out the help, but runs no command: it would
turn an interrupt into an error of its own, and so hide why a job stopped.
"""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from hetero_boost.errors import InvalidArgument
from hetero_boost.settings import Settings, unknown_setting
from hetero_pipelines.cli import flags
from hetero_pipelines.cli.arguments import Arguments, groups_of
from hetero_pipelines.cli.catalogue import AUDIENCES, COMMANDS, Command
from hetero_pipelines.cli.headings import settings_by_heading
from hetero_pipelines.cli.query_settings import with_query_settings
from hetero_pipelines.flag_names import flag

PROGRAM = "hetero-boost"

_ABOUT = """Vertical federated gradient boosting under Paillier encryption.

A guest has the labels and some columns, and hosts have more columns on the same people. Together
they train and use one model. Start with the command `demo`. Each command has its own --help."""


def parse(words: Sequence[str]) -> Arguments | None:
    """Return the arguments of the command that was asked for, or None after --help or --version.

    Raises `InvalidArgument` for any mistake in the flags or in the job file.
    """
    program = _Program(
        help=_ABOUT,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    click.version_option(package_name="hetero-boost")(program)
    try:
        parsed = program.main(words or ["--help"], PROGRAM, standalone_mode=False)
    except click.ClickException as error:
        raise _refusal(error) from None
    except click.Abort:
        raise KeyboardInterrupt from None
    # After printing its help or the version, click returns an exit code.
    return parsed if isinstance(parsed, Arguments) else None


def example_of(command: Command) -> str:
    """Return a command's example as a whole line for the shell."""
    return f"{PROGRAM} {command.name} {command.example}".rstrip()


class _Program(click.Group):
    """The program as click sees it. It makes the flags of only the command that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Return the named command, or None. Fail with a suggestion if a name is close."""
        if cmd_name in COMMANDS:
            return _ClickCommand(COMMANDS[cmd_name])
        close_names = difflib.get_close_matches(cmd_name, COMMANDS, n=1)
        if close_names and not ctx.resilient_parsing:  # as it is during tab completion
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {close_names[0]!r}?")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands by who uses them."""
        width = max(map(len, COMMANDS))  # so that the summaries line up across the headings
        for audience in AUDIENCES:
            commands = [command for command in COMMANDS.values() if command.audience == audience]
            with formatter.section(audience):
                formatter.write_dl([(one.name.ljust(width), one.summary) for one in commands])


class _ClickCommand(click.Command):
    """One command as click sees it. Invoking it only returns its checked arguments."""

    def __init__(self, command: Command) -> None:
        self._command = command
        self._sections = settings_by_heading(command.arguments)
        parameters = []
        for settings in self._sections.values():
            for name, field in settings.items():
                parameters += flags.parameters_for(name, field)
        if command.takes_job_file:
            text = "A job file, with the same settings in TOML. Flags win."
            parameters.append(click.Option(["--config"], metavar="PATH", help=text))
        parameters.append(click.Option(["--json"], is_flag=True, help="Print the result as JSON."))
        super().__init__(
            command.name, params=parameters, help=f"{command.summary} {command.details}"
        )

    def invoke(self, ctx: click.Context) -> Arguments:
        return _build_arguments(self._command, flags.given_settings(ctx.params))

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Say what the command does, and give its example, which is not wrapped."""
        super().format_help_text(ctx, formatter)
        with formatter.section("Example"):
            formatter.write(f"  {example_of(self._command)}\n")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the flags under their headings, and last those that are no settings."""
        unlisted = {parameter.name: parameter for parameter in self.get_params(ctx)}
        for heading, settings in self._sections.items():
            rows = []
            for name, field in settings.items():
                parameter = unlisted.pop(name)
                if flags.is_positional(field):
                    rows.append((name.upper(), field.description or ""))
                else:
                    rows += _help_rows([parameter], ctx)
            with formatter.section(heading):
                formatter.write_dl(rows)
        with formatter.section("Other options"):
            formatter.write_dl(_help_rows(list(unlisted.values()), ctx))


def _help_rows(parameters: Sequence[click.Parameter], ctx: click.Context) -> list[tuple[str, str]]:
    """Return the spelling and the help of each flag that is not hidden."""
    records = [parameter.get_help_record(ctx) for parameter in parameters]
    return [record for record in records if record is not None]


def _refusal(error: click.ClickException) -> InvalidArgument:
    """Return our own error for one of click's. For an unknown flag, it names the one meant."""
    if isinstance(error, click.NoSuchOption) and error.ctx and error.option_name.startswith("--"):
        known = []
        for parameter in error.ctx.command.get_params(error.ctx):
            for spelling in [*parameter.opts, *parameter.secondary_opts]:
                if spelling.startswith("--"):
                    known.append(spelling.removeprefix("--").replace("-", "_"))
        return unknown_setting(error.option_name, known, spell=flag)
    return InvalidArgument(f"{error.format_message()} See --help.")


def _build_arguments(command: Command, from_flags: Mapping[str, Any]) -> Arguments:
    """Check the flags, over the settings of any job file, and sort them into their groups."""
    groups = groups_of(command.arguments)
    given = dict(from_flags)
    if "config" in given:
        from hetero_pipelines.cli.job_file import read_job_file  # `--help` needs no TOML parser

        given = read_job_file(Path(given["config"]), command.name) | given
        out = given.get("out")
        if isinstance(out, str) and Path(out).resolve() == Path(given["config"]).resolve():
            raise InvalidArgument(f"--out: {out} is the job file that --config names")
    given = with_query_settings(command.name, given)
    checked: dict[str, Any] = {name: _build_group(group, given) for name, group in groups.items()}
    return command.arguments(**checked)


def _build_group(group: type[Settings], given: Mapping[str, Any]) -> Settings:
    """Check those of the given settings that belong to one group."""
    for name, field in group.model_fields.items():
        if field.is_required() and name not in given:
            raise InvalidArgument(f"{flag(name)} is required")
    return group(**{name: value for name, value in given.items() if name in group.model_fields})
