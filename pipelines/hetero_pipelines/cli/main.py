"""The entry point of the `hetero-boost` program, at the guest or at a host."""

import contextlib
import gc
import json
import os
import signal
import sys
import warnings
from typing import Any, NoReturn

from hetero_pipelines.cli.arguments import Arguments
from hetero_pipelines.cli.parser import parse


def main() -> None:
    """Run the command that `sys.argv` names, print its result, and exit with its code."""
    gc.set_threshold(50_000)  # or importing the libraries sets off collections that free nothing
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)

    # These two are read from the raw words, since they are needed even if parsing fails.
    words = sys.argv[1:]
    wants_json = "--json" in words
    at_host = any(word in words for word in ("serve-host", "--service", "--state"))
    if words[:1] in (["serve-host"], ["serve-scores"]):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until it is about to read its files

    try:
        arguments = parse(words)
        if arguments is None:  # --help or --version
            return
        result = _run(arguments, wants_json=wants_json)
    except (Exception, KeyboardInterrupt) as error:
        # The outcomes load NumPy, which neither `--help` nor a quick command should wait for.
        from hetero_pipelines.cli.failures import EXIT_CODES, report_failure

        failure = report_failure(error, at_host=at_host)
        if wants_json:
            print(json.dumps(failure))
        _exit_at_once(EXIT_CODES[failure["outcome"]])
    if wants_json:
        print(json.dumps({"outcome": "success", **result}))


def _run(arguments: Arguments, *, wants_json: bool) -> dict[str, Any]:
    """Run a command, with its warnings on standard error, and return its result."""
    from hetero_pipelines.cli.console import warn
    from hetero_pipelines.cli.dispatch import run_command
    from hetero_pipelines.logs import route_warnings

    route_warnings(warn)
    warnings.filterwarnings("always", category=UserWarning)
    # Under --json, standard output is one object, whatever else the command prints.
    with contextlib.redirect_stdout(sys.stderr if wants_json else sys.stdout):
        return run_command(arguments)


def _exit_at_once(code: int) -> NoReturn:
    """End the process, without waiting for a worker's thread to finish its task."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
