"""`hetero-boost screen`: a first meeting with a service, the figures, and what it writes."""

import html
from pathlib import Path

import pandas as pd
import pytest
from direct_count import assert_binary, coarse_people, stability
from parties import SHORT_KEY_FLAGS, cli
from services import until

from hetero_pipelines import load

X, SIGNAL = coarse_people()
Y = (SIGNAL > 1).astype(int)
OURS = ["--data", "guest.csv", "--id", "id"]
SCREEN = ["screen", *OURS, "--label", "y", "--host", "telco=host.csv", *SHORT_KEY_FLAGS]


@pytest.fixture
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X[["a"]].assign(y=Y).to_csv("guest.csv")
    X[["c", "d", "e"]][40:].to_csv("host.csv")


def by_column(result):
    return {column["column"]: column for column in result["columns"]}


def test_a_host_can_allow_only_a_few_counts(serve):
    service = serve(policy="max_match_calls = 2\n", start=False)
    service.settings = service.settings.replace('["train", "predict"]', '["match"]')
    service.start()
    pd.DataFrame({"id": [f"p0-{n}" for n in range(200, 400)]}).to_csv("ids.csv", index=False)
    host = ["--host", f"telco={service.url()}", "--certs", "certs"]
    count = ["screen", "--data", "ids.csv", "--id", "id", *host]
    cli("check", *host, "--task", "match")
    result = cli(*count)
    assert result["match_rate"] == 0.5
    assert "has 100 of our 200 ids" in result["log"]
    assert (
        "needs the task 'train'" in cli("screen", *OURS, "--label", "y", *host, code=4)["message"]
    )
    until(lambda: len(service.audit()) == 3)
    [record] = [record for record in service.audit() if record["task"] == "match"]
    assert (record["rows"], record["offered_ids"]) == (None, 200)
    assert record["spent"]["people"]["match_calls"] == 1

    service.stop()
    (service.folder / "state/lender/people.spent").unlink()  # the audit file stands in for it
    service.start()
    cli(*count)
    assert "raise max_match_calls" in cli(*count, code=4)["message"]


def test_a_guest_that_may_only_predict_cannot_count(serve):
    service = serve(start=False)
    service.settings = service.settings.replace('["train", "predict"]', '["predict"]')
    host = ["--host", f"telco={service.start().url()}", "--certs", "certs"]
    assert "needs the task 'match'" in cli("screen", *OURS, *host, code=4)["message"]


def test_the_figures_of_two_periods_are_those_of_the_joined_table(tables):
    later, _ = coarse_people(300, seed=1)
    later[["a"]].to_csv("later.csv")
    later[["e", "d", "c"]].to_csv("host-later.csv")
    compare = ["--compare", "later.csv", "--compare-host", "telco=host-later.csv"]
    result = cli(*SCREEN, *compare, "--out", "bins.csv")
    assert result["match_rate"] == 0.9
    written = pd.read_csv("bins.csv")
    for label, name in {"a": "a", "telco.0": "c", "telco.1": "d", "telco.2": "e"}.items():
        column = by_column(result)[label]
        assert_binary(column, X[name][40:], Y[40:])
        assert column["psi"] == pytest.approx(stability(X[name][40:], later[name]))
        bins = written[written.column == label]
        assert bins.rows.sum() == 360
        assert bins.woe.tolist() == pytest.approx([entry["woe"] for entry in column["bins"]])
    assert "Avon" not in str(result) + Path("bins.csv").read_text()
    assert not Path("model").exists()


def test_a_second_period_is_read_as_the_first_was(tables):
    first = {"code": ["007", "x"] * 20, "day": ["20/01/2024", "20/06/2024"] * 20}
    pd.DataFrame(first | {"y": [0, 0, 1, 1] * 10}).to_csv("first.csv", index_label="id")
    later = {"code": ["007"] * 4, "day": ["07/02/2024"] * 3 + ["02/07/2024"]}
    pd.DataFrame(later).to_csv("later.csv", index_label="id")
    flags = ["--data", "first.csv", "--id", "id", "--label", "y", "--compare", "later.csv"]
    code, day = cli("screen", *flags)["columns"]
    assert [entry["compare_rows"] for entry in code["bins"]] == [4, 0]
    assert [entry["compare_rows"] for entry in day["bins"]] == [3, 1]


@pytest.mark.parametrize("labels", [Y, SIGNAL, (SIGNAL // 3).map("<b>{}".format)])
def test_users_text_stays_text_on_the_page_and_in_the_table(tables, labels):
    name = "=<script>alert(1)</script>"
    table = pd.DataFrame({name: X.d.replace("Avon", "@<i>"), "y": labels})
    table.to_csv("guest.csv")
    for out in ("page.html", "bins.csv"):
        cli("screen", *OURS, "--label", "y", "--out", out)
    page = Path("page.html").read_text()
    assert html.escape(name) in page
    assert not any(tag in page for tag in ("<script>", "<i>", "<b>0.0", "<b>-1.0"))
    assert page.count("<rect") == 6
    written = pd.read_csv("bins.csv")
    assert set(written.column) == {f"'{name}"}
    assert "'@<i>" in set(written.holds)


def test_a_number_from_screening_keeps_its_column_when_the_host_changes_its_table(tables):
    before = by_column(cli(*SCREEN))
    X[["f", "e", "d"]][40:].to_csv("host.csv")
    after = by_column(cli(*SCREEN, "--ignore", "telco.1"))
    assert list(after) == ["a", "telco.2", "telco.3"]
    assert after["telco.2"] == before["telco.2"]
    assert "no host has one" in cli(*SCREEN, "--ignore", "telco.9", code=3)["message"]

    train = ["train", *SCREEN[1:], "--rounds", 2, "--depth", 2]
    cli(*train, "--ignore", "telco.2", "--model", "chosen")
    X[["f", "d"]][40:].to_csv("host.csv")
    cli(*train, "--model", "without")
    assert load("chosen").trees == load("without").trees
    assert cli("verify", "--model", "chosen")["outcome"] == "success"


def test_a_projects_file_gives_it_the_table_to_train_on_but_not_the_bins(tables):
    settings = 'id = "id"\nlabel = "y"\n[train]\ndata = "guest.csv"\nbins = 2\nrounds = 3\n'
    Path("job.toml").write_text(settings)
    [column] = cli("screen", "--config", "job.toml")["columns"]
    assert len(column["bins"]) == 6


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--compare", "guest.csv"], "--compare needs --label"),
        (["--out", "bins.csv"], "--out needs --label"),
        (["--label", "y", "--compare-host", "telco=host.csv"], "needs --compare"),
        (["--label", "y", "--out", "bins.xlsx"], "should end in"),
        (["--label", "y", "--out", "host.csv"], "one of the input tables"),
        (["--label", "y", "--protocol", "sealed"], "sealed"),
    ],
)
def test_bad_flags_are_refused(tables, flags, message):
    assert message in cli("screen", *OURS, "--host", "telco=host.csv", *flags, code=2)["message"]


def test_an_empty_label_turns_a_projects_screening_into_a_count(tables):
    Path("job.toml").write_text('label = "y"\nmin_matched = 0.5\n[screen]\nout = "page.html"\n')
    result = cli("screen", "--config", "job.toml", *OURS, "--host", "t=host.csv", "--label", "")
    assert (result["match_rate"], result["columns"]) == (0.9, [])
    assert "not used: --out, --min-matched" in result["log"]
