"""The list of commands, the guest's and a host's, with what `--help` says of each.

To add a command, give it a class in `arguments.py`, an entry here, a case in `dispatch.py` and a
module in `commands/`.
"""

from dataclasses import dataclass

from hetero_pipelines.cli import arguments

# Who uses a command. These are the headings of `hetero-boost --help`.
GUEST = "For the modeller at the guest, the party with the labels"
HOST = "For a host's operator"
BOTH = "For both"
AUDIENCES = (GUEST, HOST, BOTH)


@dataclass(frozen=True, eq=False, repr=False)
class Command:
    """One command of `hetero-boost`.

    Attributes:
        summary: One line on what it does, for the list of commands.
        details: What its own help adds to that.
        example: The words after `hetero-boost NAME` in a typical call.
        takes_job_file: It has `--config`.
    """

    name: str
    audience: str
    arguments: type[arguments.Arguments]
    summary: str
    details: str
    example: str
    takes_job_file: bool = False


_COMMANDS = [
    Command(
        "demo",
        GUEST,
        arguments.DemoArguments,
        summary="Train and score across two parties, on a bundled table.",
        details="It compares the joint model with the guest's own, and leaves no file behind.",
        example="",
    ),
    Command(
        "screen",
        GUEST,
        arguments.ScreenArguments,
        summary="Size up the hosts' data, before any training.",
        details="Without --label it only counts the common ids, and no party learns which they "
        "are. With it, it gives the information value of each column of each party.",
        example="--data guest.csv --id id --label y --host telco=host.csv",
        takes_job_file=True,
    ),
    Command(
        "train",
        GUEST,
        arguments.TrainArguments,
        summary="Train a model, or its next version.",
        details="It trains on the rows whose ids every host knows. With no host, this is ordinary "
        "gradient boosting. In a warm start or a refit, the settings not given are the model's.",
        example="--data guest.csv --id id --label y --host telco=host.csv --model model/",
        takes_job_file=True,
    ),
    Command(
        "tune",
        GUEST,
        arguments.TuneArguments,
        summary="Compare settings by cross-validation.",
        details="It tries every combination of the values, on folds of the rows that every host "
        "knows, and writes the best as a job file for train. With no --try, it measures the "
        "settings as they are.",
        example="--data guest.csv --id id --label y --host telco=host.csv --try depth=3,5",
        takes_job_file=True,
    ),
    Command(
        "predict",
        GUEST,
        arguments.PredictArguments,
        summary="Score a table.",
        details="Every host that owns a split of the model takes part. The table is read as the "
        "training table was, unless a flag says otherwise.",
        example="--data new.csv --host telco=host.csv --model model/ --out scores.csv",
        takes_job_file=True,
    ),
    Command(
        "evaluate",
        GUEST,
        arguments.EvaluateArguments,
        summary="Back-test a version, or check new rows for drift.",
        details="It prints the fraction of the rows that every host knew, the drift since training "
        "and, if the table has labels, the metrics.",
        example="--data new.csv --host telco=host.csv --model model/",
        takes_job_file=True,
    ),
    Command(
        "report",
        GUEST,
        arguments.ReportArguments,
        summary="Write a version's report, as one HTML page.",
        details="It needs only the model's directory, and contacts no host.",
        example="model/",
        takes_job_file=True,
    ),
    Command(
        "update",
        GUEST,
        arguments.UpdateArguments,
        summary="Add labelled rows, and train on each full batch.",
        details="Rows wait in the model's directory until there are enough. Each batch then adds "
        "rounds to the current version, as the next.",
        example="model/ --data new.csv --host telco=host.csv",
        takes_job_file=True,
    ),
    Command(
        "versions",
        GUEST,
        arguments.VersionsArguments,
        summary="List, promote, roll back or prune versions.",
        details="Pruning also deletes the hosts' shares, so it needs the address of each service.",
        example="model/ --promote 1",
        takes_job_file=True,
    ),
    Command(
        "serve-scores",
        GUEST,
        arguments.ServeScoresArguments,
        summary="Score over HTTP with the current version.",
        details="It asks the hosts about each request's ids, and switches to another version when "
        "that becomes current.",
        example="--model model/ --host telco=host.csv --port 8080",
        takes_job_file=True,
    ),
    Command(
        "export",
        GUEST,
        arguments.ExportArguments,
        summary="Join all parties' shares into an XGBoost model.",
        details="Each host service must first hand over its share, the file that holds its "
        "columns' names and thresholds.",
        example="model/ --share telco=telco-share.json",
        takes_job_file=True,
    ),
    Command(
        "check",
        GUEST,
        arguments.CheckArguments,
        summary="Ask every host whether it would take a job.",
        details="No id is exchanged. Give the settings that you mean to train with, or the "
        "training job's own file.",
        example="--host telco=grpcs://telco.example:7443/people --certs certs/",
        takes_job_file=True,
    ),
    Command(
        "split",
        GUEST,
        arguments.SplitArguments,
        summary="Cut one table into party files, for a trial.",
        details="It writes a CSV file for the guest and one for each host, and prints the command "
        "that trains on them.",
        example="table.csv --label y --out trial/",
    ),
    Command(
        "serve-host",
        HOST,
        arguments.ServeHostArguments,
        summary="Serve datasets to guests, as FILE says.",
        details="The file names the datasets, the guests, and what each guest may do. The service "
        "logs JSON lines on standard error, reads its files again on SIGHUP, and runs until it is "
        "stopped.",
        example="host.toml",
    ),
    Command(
        "models",
        HOST,
        arguments.ModelsArguments,
        summary="List the guests' models; suspend, restore or delete one.",
        details="A running service follows a change at once. Give a model's id, or a version's.",
        example="--service host.toml --suspend 3f9c2a1b",
    ),
    Command(
        "usage",
        HOST,
        arguments.UsageArguments,
        summary="Sum up each guest's jobs, rows and look-ups by month.",
        details="The sums are those of the audit records. It also says what is left of each cap.",
        example="--service host.toml --out usage.csv",
    ),
    Command(
        "certs",
        BOTH,
        arguments.CertsArguments,
        summary="Make our key, or trust another party's certificate.",
        details="A guest and a host service each need the other's certificate before they connect. "
        "It also lists the certificates that we have.",
        example="--certs certs/ --name lender --trust telco=telco.pem",
    ),
    Command(
        "inspect",
        BOTH,
        arguments.InspectArguments,
        summary="Show how a table will be read.",
        details="It lists each column's kind and values, and whatever would stop or worry a job.",
        example="guest.csv --id id --label y",
    ),
    Command(
        "audit",
        BOTH,
        arguments.AuditArguments,
        summary="Measure what each party gives away, on tables that you hold.",
        details="It trains in this process, runs known attacks on what each party saw, and does so "
        "again under each defence and under the sealed protocol. With --protocol sealed it tries "
        "only that. By default it uses a holdout of 0.2 and a short key. A host that has no "
        "guest yet leaves out --data.",
        example="--data guest.csv --id id --label y --host telco=host.csv",
        takes_job_file=True,
    ),
    Command(
        "jobs",
        BOTH,
        arguments.JobsArguments,
        summary="List recent jobs, or show one.",
        details="They are this user's jobs as a guest, or with --service those of a host service.",
        example="--service host.toml",
    ),
    Command(
        "abort",
        BOTH,
        arguments.AbortArguments,
        summary="Stop a job at all parties.",
        details="Give the job's id as `hetero-boost jobs` lists it, on the machine that runs it.",
        example='3f9c2a1b --reason "wrong table"',
    ),
    Command(
        "verify",
        BOTH,
        arguments.VerifyArguments,
        summary="Find damaged, missing or stale files of a model or a host.",
        details="It changes nothing, and may run beside a job or a service. With --host, it also "
        "asks that service whether it holds the share of each version.",
        example="--model model/",
        takes_job_file=True,
    ),
]

COMMANDS = {command.name: command for command in _COMMANDS}
