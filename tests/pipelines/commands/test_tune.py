"""`hetero-boost tune`: its job file, its resuming, and what a host service records of it."""

import signal
import tomllib
import warnings
from pathlib import Path

import pandas as pd
import pytest
from parties import SHORT_KEY_FLAGS
from services import until

from hetero_boost import InvalidArgument
from hetero_pipelines import TrialCache, load
from hetero_pipelines.cli.dispatch import run_command
from hetero_pipelines.cli.parser import parse

TUNE = ["tune", "--data", "guest.csv", "--id", "id", "--label", "y", "--folds", 2]
TUNE += ["--rounds", 1, "--bins", 6, *SHORT_KEY_FLAGS]
DEPTHS = ["--try", "depth=1,2"]


def run(*words):
    """Run a command in this process, which spares it the import of scikit-learn."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        with warnings.catch_warnings():
            return run_command(parse([str(word) for word in words]))
    finally:
        signal.signal(signal.SIGINT, on_interrupt)


def test_an_interrupted_job_with_a_local_host_goes_on_from_its_finished_fits(folder, monkeypatch):
    save = TrialCache.save

    def save_and_stop(cache, figures):
        save(cache, figures)
        raise KeyboardInterrupt

    command = [*TUNE, "--depth", 1, "--host", "one=one.csv"]
    with monkeypatch.context() as patches:
        patches.setattr(TrialCache, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt) as stop:
            run(*command)
    assert "the same command goes on" in stop.value.__notes__[0]
    result = run(*command)
    assert (result["earlier_fits"], result["out"]) == (1, None)
    left = [path.name for path in Path("model").rglob("*") if path.is_file()]
    assert "fingerprint-key.json" in left
    assert not Path("model/trials").exists()
    assert not list(Path("model").glob("hosts/one/local/*/*"))


def test_a_service_records_each_fit_and_train_takes_the_job_file(serve, capsys):
    service = serve(policy="max_scored_rows = 600\n")
    hosts = ["--host", f"telco={service.url()}", "--certs", "certs"]
    result = run(*TUNE, *hosts, *DEPTHS, "--out", "jobs/best.toml")
    assert "guest alone" in capsys.readouterr().out

    [record] = until(service.audit)
    assert (record["task"], record["outcome"], record["offered_ids"]) == ("tune", "success", 300)
    sizes = {"rows": 150, "validation_rows": 150, "rounds": 1, "bins": 6}
    assert record["fits"] == [
        {"trial": depth, "fold": fold, "depth": depth, **sizes}
        for depth in (1, 2)
        for fold in (1, 2)
    ]
    assert not list((service.folder / "state").glob("lender/*/*"))

    run("train", "--config", "jobs/best.toml")
    assert load("model").params.depth == result["best"]["depth"] == 2


def test_the_job_file_keeps_awkward_text_and_finds_its_files_from_anywhere(folder, monkeypatch):
    name = 'a"\\ \x7f #=é😀'
    pd.read_csv("guest.csv").rename(columns={"a": name}).to_csv("true", index=False)
    Path("true").rename("1 'x'.csv")
    Path("deep/er").mkdir(parents=True)
    Path("link").symlink_to("deep/er")
    flags = ["--data", "1 'x'.csv", "--monotone", f"{name}=1", "--missing", "007"]
    run(*TUNE, *flags, "--try", "learning-rate=1e-05,0.5", "--out", "link/best.toml")
    written = tomllib.loads(Path("link/best.toml").read_text("utf-8"))
    assert (written["monotone"], written["missing"]) == ({name: 1}, ["007"])
    monkeypatch.chdir("deep")
    assert run("train", "--config", folder / "link/best.toml")["rows"] == 300
    assert (folder / "model/current.json").exists()


def test_a_job_file_gives_the_values_to_try(folder):
    settings = 'data = "guest.csv"\nid = "id"\nlabel = "y"\nrounds = 1\nfolds = 2\ntrials = 2\n'
    Path("job.toml").write_text(settings + "try = { depth = [1, 2], min-gain = [0, 0.5] }\n")
    result = run("tune", "--config", "job.toml")
    assert [list(trial["settings"]) for trial in result["trials"]] == [["depth", "min_gain"]] * 2
    assert not {"try", "folds", "trials"} & set(tomllib.loads(Path("tuned.toml").read_text()))
    assert not Path("model").exists()


def test_only_an_unchanged_job_file_of_its_own_is_replaced(folder):
    assert run(*TUNE, *DEPTHS)["out"] == "tuned.toml"
    assert run(*TUNE, *DEPTHS)["out"] == "tuned-2.toml"
    run(*TUNE, "--l2", 7, "--out", "tuned.toml")
    written = Path("tuned.toml").read_text()
    assert "l2 = 7" in written
    with pytest.raises(InvalidArgument, match="the job file that --config names"):
        run("tune", "--config", "tuned.toml", "--out", folder / "tuned.toml")
    Path("tuned.toml").write_text(written + "# mine\n")
    with pytest.raises(InvalidArgument, match="is not as tune wrote it"):
        run(*TUNE, "--out", "tuned.toml")
    assert Path("tuned.toml").read_text() == written + "# mine\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--try", "depth"], "write each as NAME=VALUE,VALUE"),
        (["--try", "depth=1", "--try", "depth=2"], "give each setting once"),
        (["--try", "depth=1,"], "depth: input should be a valid integer"),
        (["--out", "guest.csv"], "should end in .toml"),
        (["--missing", "\udcff", "--out", "best.toml"], "missing"),
    ],
)
def test_bad_flags_are_refused(folder, flags, message):
    with pytest.raises(InvalidArgument, match=message):
        run(*TUNE, *flags)


def test_a_refit_from_the_job_file_trains_what_was_measured(folder, capsys):
    table = TUNE[1:7]
    run("train", *table, "--model", "model", "--rounds", 1, "--l2", 50, "--ignore", "b")
    run(*TUNE, *DEPTHS)
    assert "these trials lack the --ignore of version 1" in capsys.readouterr().err
    run("train", "--config", "tuned.toml", "--refit")
    assert (load("model").params.l2, load("model").params.ignore) == (1, ("b",))


@pytest.mark.parametrize("command", [TUNE, ["screen", *TUNE[1:7]]])
def test_a_cut_by_time_follows_the_order_of_dates_that_is_given(folder, command):
    days = ["01/02/2024"] * 200 + ["01/03/2024"] * 100
    pd.read_csv("guest.csv").assign(day=days).to_csv("guest.csv", index=False)
    assert run(*command, "--validate-from", "day=2024-03", "--date-order", "dmy")["rows"] == 200
