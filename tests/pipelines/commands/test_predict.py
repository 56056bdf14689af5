import shutil
from pathlib import Path

import pandas as pd
from command_lines import DATA, NEW, ONE, scores, stored
from parties import SHORT_KEY_FLAGS, cli


def test_versions_cache_and_back_test(folder):
    predict = ["predict", *DATA, *ONE, "--out", "scores.csv", "--raw"]
    cli("train", *NEW, *ONE, *SHORT_KEY_FLAGS)
    before = stored()
    assert "--warm-start" in cli("train", *NEW, *ONE, code=2)["message"]
    assert (
        cli("train", *DATA, *ONE, "--warm-start", "--min-matched", 1, code=3)["outcome"]
        == "data_error"
    )
    assert stored() == before
    assert cli(*predict, "--cache", "cache")["start_round"] == 0
    first = scores()

    second = cli("train", *DATA, *ONE, "--warm-start", "--rounds", 2)
    assert (second["version"], second["start_round"], second["rounds"]) == (2, 4, 6)
    assert stored().items() >= {(p, c) for p, c in before.items() if p.name != "current.json"}
    assert cli(*predict, "--cache", "cache")["start_round"] == 4
    cached = scores()
    cli(*predict, "--leaves")
    assert cached.equals(scores()[cached.columns]) and "leaf_5" in scores()

    assert cli("train", *DATA, *ONE, "--refit", "--no-promote")["rounds"] == 6
    report = cli("evaluate", *DATA, *ONE)
    assert (report["version"], report["match_rate"], report["psi"]) == (2, 290 / 300, 0)
    assert report["metrics"]["logloss"] == second["loss"][-1]
    cli(*predict, "--model-version", 1)
    assert scores().equals(first)
    pd.read_csv("one.csv").assign(c=0).to_csv("one.csv", index=False)
    assert cli(*predict, "--cache", "cache")["start_round"] == 0


def test_ids_of_two_parts_and_formulas_stay_text(folder):
    ids = ["=1+1", "+4420", "-x", "@a", "007", "1234567890123456789", " pad ", "NA", "-1.5"]
    pd.DataFrame({"=k": ids, "m": "01", "y": ["=no", "yes", "yes"] * 3}).to_csv(
        "guest.csv", index=False
    )
    pd.DataFrame({"key": ids, "m": "01", "c": [0, 1, 1] * 3}).to_csv("one.csv", index=False)
    flags = ["--id", "=k", "--id", "m", "--host-id", "key", "--host-id", "m", "--label", "y"]
    cli("train", *DATA, *ONE, *flags, *SHORT_KEY_FLAGS, "--rounds", 5, "--min-child-weight", 0)
    cli("predict", *DATA, *ONE, "--out", "scores.csv")
    written = pd.read_csv("scores.csv", dtype=str, keep_default_na=False)
    assert written["'=k"].tolist() == ["'=1+1", "+4420", "'-x", "'@a", *ids[4:]]
    assert (written.prediction.tolist(), set(written.m)) == (["'=no", "yes", "yes"] * 3, {"01"})


def test_shares_of_different_models_and_damaged_files_are_refused(folder):
    predict = ["predict", *DATA, *ONE, "--out", "scores.csv"]
    for model in ("other", "model"):
        cli("train", *NEW, *ONE, *SHORT_KEY_FLAGS, "--model", model)
    [ours], [theirs] = (Path(m).glob("hosts/one/*/*/*.json") for m in ("model", "other"))
    shutil.copy(theirs, ours)
    message = cli(*predict, code=4)["message"]
    assert "share of another model" in message and "hetero-boost verify" in message
    ours.unlink()
    assert "no share of this version" in cli(*predict, code=4)["message"]
    version = Path("model/versions/1.json")
    version.write_text(version.read_text().replace('"format":3', '"format":99'))
    assert "upgrade hetero-boost" in cli(*predict, code=3)["message"]
    version.write_text(version.read_text()[:500])
    assert "is damaged" in cli(*predict, code=3)["message"]
    assert not Path("scores.csv").exists()
