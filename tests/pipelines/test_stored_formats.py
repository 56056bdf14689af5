"""What earlier releases stored must open whole. Never write a fixture again; add a new one."""

import shutil

import pandas as pd
import pytest
from parties import ROOT, cli

from hetero_pipelines import load

JOB = ["--data", "guest.csv", "--host", "telco=host.csv", "--model", "model"]


@pytest.mark.parametrize(
    "fixture", sorted((ROOT / "tests/fixtures").iterdir()), ids=lambda p: p.name
)
def test_versions_cache_checkpoint_and_history_open(fixture, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fixture, tmp_path / "copy"))
    monkeypatch.setenv("XDG_STATE_HOME", "state")
    assert [job["state"] for job in cli("jobs")["jobs"]] == ["completed"] * 4 + ["aborted"]
    for version, flags, start_round in ((1, [], 0), (2, ["--cache", "cache"], 2)):
        result = cli(
            "predict", *JOB, "--model-version", version, "--out", "now.csv", "--raw", *flags
        )
        assert result["start_round"] == start_round
        then = pd.read_csv(f"scores-{version}.csv")
        pd.testing.assert_frame_equal(pd.read_csv("now.csv")[then.columns], then, rtol=1e-12)
    resumed = cli("train", *JOB, "--resume")
    assert (resumed["version"], resumed["start_round"], resumed["rounds"]) == (3, 3, 5)
    assert load("model").trees[:9] == load("model", 2).trees
