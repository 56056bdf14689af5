"""`hetero-boost audit` names each defence as the party that would use it writes it."""

import pytest
from parties import cli, people


@pytest.fixture
def audit(tmp_path):
    X, y = people(100)
    X[["a"]].assign(y=y).to_csv(tmp_path / "guest.csv")
    X[["c"]].to_csv(tmp_path / "lab.csv")
    tables = ["--data", "guest.csv", "--id", "id", "--label", "y", "--host", "lab=lab.csv"]
    small = ["--rounds", 1, "--depth", 2, "--bins", 4]
    return lambda *flags, code=0: cli("audit", *tables, *small, *flags, cwd=tmp_path, code=code)


def test_the_guests_defence_is_spelt_as_a_flag_and_a_hosts_as_keys_of_its_policy(audit):
    result = audit("--max-scored-rows", 5)
    assert [row["mode"] for row in result["modes"]] == [
        "baseline",
        "standard",
        "--hide-partitions",
        "max_nodes_per_row = 0.1",
        "noise = 40000000",
        "max_scored_rows = 5",
        "sealed",
    ]
    assert result["advice"]["lab"][0].startswith("The guest's --hide-partitions ")
    assert "Trial: --hide-partitions" in result["log"]


def test_the_sealed_protocol_is_tried_alone_if_it_is_named(audit):
    result = audit("--protocol", "sealed", "--known-ids", 7, "--max-scorings-per-id", 1)
    baseline, sealed = result["modes"]
    assert (baseline["mode"], sealed["mode"]) == ("baseline", "sealed")
    assert (sealed["learned_cells"]["known_ids"], sealed["learned_cells"]["scorings"]) == (7, 1)
    assert "labels of people outside it" in result["log"]


def test_a_job_that_cannot_be_sealed_loses_that_row_or_is_refused_if_it_is_the_only_one(audit):
    result = audit("--l1", 1)
    assert "sealed" not in [row["mode"] for row in result["modes"]]
    assert "the sealed protocol is left out: l1: " in result["log"]
    assert audit("--l1", 1, "--protocol", "sealed", code=2)["message"].startswith("l1: ")
