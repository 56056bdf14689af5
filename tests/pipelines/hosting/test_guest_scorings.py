"""A damaged, lost or stale file of scorings never resets the cap on an id unnoticed."""

import os

import numpy as np
import pandas as pd
import pytest

from hetero_boost.data.ids import read_ids
from hetero_boost.errors import DataError
from hetero_boost.host.policy import Policy
from hetero_pipelines.hosting.guest_scorings import GuestScorings
from hetero_pipelines.logs import audit
from hetero_pipelines.storage.scorings_file import read_scorings
from hetero_pipelines.verifying.host_state import check_state

POLICY = Policy(protocols=("sealed",), max_scorings_per_id=2)
IDS = read_ids(pd.Index(["ann-1234", "bob-5678", "cat-9012"]))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "lender/scorings"


def serve(path, *rows, audited=True):
    """Start from the file, as a service does, and ask for some rows."""
    scorings = GuestScorings(path.parent, POLICY)
    admitted = scorings.counts.admit(IDS, np.array(rows, int)).tolist()
    if audited:
        audit(path.parent.parent, {"guest": "lender"} | scorings.audited())
    return admitted


def verified(path):
    [finding] = [found for found in check_state(path.parent.parent) if found.path == str(path)]
    return finding.status


def test_counts_outlast_restarts_and_the_file_has_no_id(path):
    assert serve(path, 0, 1, 0) == [True, True, True]
    assert serve(path, 0, 1, 2, audited=False) == [False, True, True]
    assert serve(path, 0, 1, 2) == [False, False, True]
    assert b"ann-1234" not in path.read_bytes()
    assert verified(path) == "ok"


def test_any_changed_byte_and_any_cut_is_refused(path):
    serve(path, 0)
    serve(path, 1)
    sound = path.read_bytes()
    for place in range(len(sound)):
        changed = sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :]
        for content in (changed, sound[:place]):
            path.write_bytes(content)
            with pytest.raises(DataError, match=r"scorings is (damaged|behind)"):
                serve(path)
    path.write_bytes(changed)
    assert verified(path) == "damaged"


def test_an_addition_that_a_crash_cut_short_is_dropped(path):
    serve(path, 0)
    serve(path, 0, 1, audited=False)
    path.write_bytes(path.read_bytes()[:-5])
    assert serve(path, 0, 0) == [True, False]
    assert serve(path, 0) == [False]


@pytest.mark.parametrize("status", ["missing", "stale"])
def test_a_lost_or_old_file_stops_the_service_until_that_loss_is_accepted(path, status, capsys):
    serve(path, 0, 0)
    old = path.read_bytes()
    serve(path, 1, 1)
    path.unlink()
    if status == "stale":
        path.write_bytes(old)
    assert verified(path) == status
    with pytest.raises(DataError, match=r"scorings\.accept-loss"):
        serve(path)

    path.with_suffix(".accept-loss").touch()
    assert serve(path, 0, 1) == [status == "missing", True]
    assert "may score those ids again" in capsys.readouterr().err
    assert verified(path) == "ok"
    path.unlink()
    with pytest.raises(DataError, match="is lost"):
        serve(path)


def test_a_process_passes_over_what_another_was_adding_when_it_died(path):
    ours, theirs = (GuestScorings(path.parent, POLICY).counts for _ in range(2))
    first = np.array([0])
    assert theirs.admit(IDS, first).all()
    sound = path.read_bytes()
    theirs.admit(IDS, first)
    os.truncate(path, len(sound) + 20)
    assert [ours.admit(IDS, first).all() for _ in range(2)] == [True, False]
    assert read_scorings(path).total == 2

    path.with_suffix(".old").write_bytes(sound)
    path.with_suffix(".old").replace(path)
    with pytest.raises(DataError, match="an older file took its place"):
        ours.admit(IDS, first)
