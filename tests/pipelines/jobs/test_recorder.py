"""Jobs go on record, and can be aborted through it."""

import signal
from pathlib import Path

import pytest
from parties import cli, logs
from services import training_under_way, until

from hetero_pipelines.jobs.history import History
from hetero_pipelines.jobs.recorder import JobRecorder


@pytest.mark.parametrize("how", ["guest abort", "host abort", "guest ctrl-c", "host ctrl-c"])
def test_an_abort_on_either_side_stops_all_parties_and_says_why(serve, how):
    telco, shop = serve(), serve("shop", "ef")
    guest = training_under_way(
        "--host", f"telco={telco.url()}", "--host", f"shop={shop.url()}", "--rounds", 999
    )
    [job] = History().entries()
    assert (job["rows"], job["hosts"]) == (300, {"telco": "joined", "shop": "joined"})
    side, manner = how.split()
    if manner == "abort":
        cli(
            "abort",
            job["job_id"][:8],
            "--reason",
            "wrong month",
            *["--service", telco.file] * (side == "host"),
        )
    else:
        (guest if side == "guest" else telco.process).send_signal(signal.SIGINT)
    log = guest.communicate(timeout=60)[1]
    why = "it was aborted: wrong month" if manner == "abort" else "interrupted"
    assert (guest.returncode, why in log) == (130 if side == "guest" else 4, True), log
    [ours] = cli("jobs", job["job_id"])["jobs"]
    assert (ours["state"], set(ours["hosts"].values())) == ("aborted", {"aborted"})
    assert {"open", "match", "fit"} <= set(ours["seconds"]) and ours["bytes"]["sent"]
    assert why in until(telco.audit)[0]["message"]
    assert until(shop.audit)[0]["state"] == "aborted"
    [theirs] = cli("jobs", "--service", telco.file)["jobs"]
    assert (theirs["job_id"], theirs["state"], theirs["guest"]) == (
        job["job_id"],
        "aborted",
        "lender",
    )


def test_a_job_file_is_checked_whole_before_anyone_is_contacted(serve, tmp_path):
    telco = serve()
    settings = (
        'data = "guest.csv"\nid = "id"\nlabel = "y"\nmodel = "model"\ncerts = "certs"\nrounds = 9\n'
    )
    settings += f'key-bits = 512\ninsecure_key = true\nhost = {{ telco = "{telco.url()}" }}\n'
    for mistake, code, message in (
        ("dept = 3", 2, "did you mean depth?"),
        ("depth = 99", 2, "depth: input should be less"),
        ('validation = "absent.csv"', 3, "no such file"),
        ('categorical = ["z"]', 3, "no column 'z'"),
        ('ignore = ["bank.0"]', 3, "no column 'bank.0'"),
    ):
        Path("job.toml").write_text(settings + mistake)
        assert message in cli("train", "--config", "job.toml", code=code)["message"]
    assert not telco.events("job started")
    Path("job.toml").write_text(settings)
    cli("check", "--config", "lender/job.toml", cwd=tmp_path)
    assert cli("train", "--config", "lender/job.toml", "--rounds", 2, cwd=tmp_path)["rounds"] == 2
    assert [entry["state"] for entry in History().entries()] == ["failed"] * 3 + ["completed"]


@pytest.mark.filterwarnings("error")
def test_a_history_that_cannot_be_written_is_logged_and_does_not_fail_the_job(tmp_path):
    (tmp_path / "file").touch()
    with logs("the job history cannot be kept"):
        recorder = JobRecorder(History(tmp_path / "file"), "job", dict, print)
        recorder.start()
        assert recorder.end(None) == {"outcome": "success", "state": "completed"}
