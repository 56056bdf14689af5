"""Calls the command that a set of arguments is for, at the guest or at a host."""

from typing import Any, assert_never

from hetero_pipelines.cli.arguments import (
    AbortArguments,
    Arguments,
    AuditArguments,
    CertsArguments,
    CheckArguments,
    DemoArguments,
    EvaluateArguments,
    ExportArguments,
    InspectArguments,
    JobsArguments,
    ModelsArguments,
    PredictArguments,
    ReportArguments,
    ScreenArguments,
    ServeHostArguments,
    ServeScoresArguments,
    SplitArguments,
    TrainArguments,
    TuneArguments,
    UpdateArguments,
    UsageArguments,
    VerifyArguments,
    VersionsArguments,
)


def run_command(arguments: Arguments) -> dict[str, Any]:
    """Run a command, and return the result that `--json` prints.

    A command's module is imported only here, so that no command waits for another's libraries.
    """
    match arguments:
        case DemoArguments():
            from hetero_pipelines.commands import demo

            return demo.run()
        case ScreenArguments():
            from hetero_pipelines.commands import screen

            return screen.run(arguments)
        case TrainArguments():
            from hetero_pipelines.commands import train

            return train.run(arguments)
        case TuneArguments():
            from hetero_pipelines.commands import tune

            return tune.run(arguments)
        case PredictArguments():
            from hetero_pipelines.commands import predict

            return predict.run(arguments)
        case EvaluateArguments():
            from hetero_pipelines.commands import evaluate

            return evaluate.run(arguments)
        case UpdateArguments():
            from hetero_pipelines.commands import update

            return update.run(arguments)
        case VersionsArguments():
            from hetero_pipelines.commands import versions

            return versions.run(arguments)
        case ReportArguments():
            from hetero_pipelines.commands import report

            return report.run(arguments)
        case ExportArguments():
            from hetero_pipelines.commands import export

            return export.run(arguments)
        case CheckArguments():
            from hetero_pipelines.commands import check

            return check.run(arguments)
        case ServeScoresArguments():
            from hetero_pipelines.commands import serve_scores

            return serve_scores.run(arguments)
        case ServeHostArguments():
            from hetero_pipelines.commands import serve_host

            return serve_host.run(arguments)
        case ModelsArguments():
            from hetero_pipelines.commands import models

            return models.run(arguments)
        case UsageArguments():
            from hetero_pipelines.commands import usage

            return usage.run(arguments)
        case InspectArguments():
            from hetero_pipelines.commands import inspect

            return inspect.run(arguments)
        case SplitArguments():
            from hetero_pipelines.commands import split

            return split.run(arguments)
        case AuditArguments():
            from hetero_pipelines.commands import audit

            return audit.run(arguments)
        case CertsArguments():
            from hetero_pipelines.commands import certs

            return certs.run(arguments)
        case JobsArguments():
            from hetero_pipelines.commands import jobs

            return jobs.run(arguments)
        case AbortArguments():
            from hetero_pipelines.commands import abort

            return abort.run(arguments)
        case VerifyArguments():
            from hetero_pipelines.commands import verify

            return verify.run(arguments)
        case _:
            assert_never(arguments)
