"""The `hetero-boost` command: its table of subcommands, its output and its exit codes."""

import contextlib
import json
import os
import pkgutil
import signal
import sys
import traceback
import warnings
from typing import Any

import click

from hetero_boost.errors import InvalidArgument
from hetero_boost.params import Backtest, Params, Scoring, Settings
from hetero_pipelines.commands import flags
from hetero_pipelines.commands.options import (
    JobOptions,
    LabelOptions,
    PredictOptions,
    TrainOptions,
    VersionOptions,
)
from hetero_pipelines.tables.settings import Reading

EXIT_CODES = {
    "success": 0,
    "internal_error": 1,
    "invalid_argument": 2,
    "data_error": 3,
    "peer_error": 4,
    "peer_unavailable": 5,
    "system_error": 6,
    "interrupted": 130,
}

# Name: its function, its help, and the settings that the function takes.
COMMANDS: dict[str, tuple[str, str, list[type[Settings]]]] = {
    "demo": ("demo:run", "Train and score across two parties, on a bundled table.", []),
    "train": (
        "train:run",
        "Train a model, or its next version.",
        [JobOptions, Reading, LabelOptions, TrainOptions, Params],
    ),
    "predict": (
        "score:predict",
        "Score a table.",
        [JobOptions, PredictOptions, Reading, VersionOptions, Scoring],
    ),
    "evaluate": (
        "score:evaluate",
        "Back-test a version on labelled rows.",
        [JobOptions, LabelOptions, Reading, VersionOptions, Backtest],
    ),
}


def _command(name: str, function: str, help: str, kinds: list[type[Settings]]) -> click.Command:
    def run(**values: Any) -> object:
        given = {key: value for key, value in values.items() if value not in (None, ())}
        settings = [flags.build(kind, given) for kind in kinds]
        target = pkgutil.resolve_name(f"hetero_pipelines.commands.{function}")
        # Under --json, standard output is one object, whatever a user's callback prints.
        with contextlib.redirect_stdout(sys.stderr if values["json"] else sys.stdout):
            return target(*settings)

    params = [option for kind in kinds for option in flags.options(kind)]
    params.append(click.Option(["--json"], is_flag=True, help="Print the result as JSON."))
    return click.Command(name, callback=run, params=params, help=help)


def _run(arguments: list[str]) -> object:
    group = click.Group(
        commands=[_command(name, *entry) for name, entry in COMMANDS.items()],
        help="Vertical federated gradient boosting under Paillier encryption.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    click.version_option(package_name="hetero-boost")(group)
    try:
        return group.main(arguments or ["--help"], "hetero-boost", standalone_mode=False)
    except click.ClickException as error:
        raise InvalidArgument(f"{error.format_message()} See --help.") from None
    except click.Abort:
        raise KeyboardInterrupt from None


def _failure(error: BaseException) -> dict[str, Any]:
    from hetero_boost.outcomes import outcome_of

    outcome = outcome_of(error)
    message = str(error) or outcome.replace("_", " ")
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if outcome == "internal_error":
        traceback.print_exception(error)
    print(f"error: {message}", file=sys.stderr)
    return {"outcome": outcome, "party": getattr(error, "party", "guest"), "message": message}


def _show_warning(message: Warning | str, *_: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    warnings.showwarning = _show_warning  # type: ignore[assignment]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        result = _run(sys.argv[1:])
        if not isinstance(result, dict):  # --help or --version
            return
        result = {"outcome": "success"} | result
    except (Exception, KeyboardInterrupt) as error:
        result = _failure(error)
    if "--json" in sys.argv:
        print(json.dumps(result))
    sys.exit(EXIT_CODES[result["outcome"]])
