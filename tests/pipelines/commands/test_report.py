import hashlib
import os
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import xgboost
from parties import ROOT, SHORT_KEY_FLAGS, Federation, cli, params, people
from playwright.sync_api import sync_playwright
from sklearn.metrics import roc_auc_score

from hetero_boost import Guest, Params, __version__
from hetero_pipelines.report.page import render

HOSTILE = '<img src=x onerror="document.title=1">=$1$'
PHONE = 360  # CSS pixels
A4_WITHIN_MARGINS = 680
CUT_OFF = """[...document.querySelectorAll("td, th, p, img, svg")]
    .filter(part => part.getBoundingClientRect().right > innerWidth
        || part.scrollWidth > part.clientWidth + 1)
    .map(part => part.outerHTML)"""
BROKEN_FIGURES = """[...document.querySelectorAll("td.n, .dense th.n")]
    .filter(cell => cell.firstChild?.nodeType == Node.TEXT_NODE)
    .flatMap(cell => [...cell.firstChild.data.matchAll(/\\S+/g)].filter(word => {
        const range = new Range();
        range.setStart(cell.firstChild, word.index);
        range.setEnd(cell.firstChild, word.index + word[0].length);
        return range.getClientRects().length > 1;
    }).map(word => word[0]))"""
TRAIN = ["train", "--data", "guest.csv", "--label", "y", "--model", "model", *SHORT_KEY_FLAGS]


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        assert not os.environ.get("HETERO_BOOST_TEST_POSTGRES"), ".ci/run installs chromium"
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def opened(browser, path):
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on(
        "request",
        lambda call: call.url.startswith(("data:", path.as_uri())) or trouble.append(call.url),
    )
    page.goto(path.as_uri())
    assert trouble == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
    for media, width in (("print", A4_WITHIN_MARGINS), ("screen", PHONE)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(CUT_OFF) == []
        assert page.evaluate(BROKEN_FIGURES) == []
    return page


def shown(browser, folder, model):
    (folder / "report.html").write_text(render(model))
    return opened(browser, folder / "report.html")


def test_from_one_spreadsheet_to_a_report_scores_and_an_export(folder, browser):
    X, y = people(400)
    table = X.rename(columns={"a": HOSTILE}).assign(y=y.map({0: "<b>no", 1: "yes"}))
    table.to_excel("all.xlsx", startrow=2)
    assert "exists already" in cli("split", "all.xlsx", "--label", "y", code=2)["message"]
    cli("split", "all.xlsx", "--label", "y", "--out", "trial", "--overlap", 0.9)
    os.chdir("trial")
    (folder / "trial/host.toml").write_text(
        'path = "host.csv"\npublish = ["f"]\nreasons = {d = "=<i>Town"}'
    )
    job = ["--host", "telco=host.toml", "--id", "id"]
    summary = cli(*TRAIN, *job, "--holdout", 0.25, "--rounds", 8, "--depth", 3)
    assert "95% interval" in summary["log"]

    page = opened(browser, folder / "trial" / cli("report", "model")["out"])
    titles = page.locator("figure h3").all_inner_texts()
    assert titles[:4] == ["ROC", "KS", "Lift", "Calibration"] and len(titles) == 6
    assert f"{summary['gain']['low']:.4f} to {summary['gain']['high']:.4f}" in page.inner_text(
        "#gain"
    )
    assert all(
        text in page.inner_text("#importance")
        for text in (HOSTILE, "telco.f", "=<i>Town", "telco.1")
    )
    assert "<b>no" in page.inner_text("#overlap") and "telco has 360 ids" in page.inner_text(
        "#overlap"
    )
    assert "share a node, in 8 trees" in page.inner_text("#learned")
    assert page.title().startswith("Model report")

    for out in ("scores.csv", "scores.parquet"):
        cli("predict", "--data", "guest.csv", "--model", "model", *job, "--explain", "--out", out)
    scores, text = pd.read_parquet("scores.parquet").set_index("id"), pd.read_csv("scores.csv")
    assert "=<i>Town" in set(scores.reason_1) and "'=<i>Town" in set(text.reason_1)
    assert np.allclose(scores.raw_score, text.raw_score, equal_nan=True)

    export = cli("export", "--model", "model")
    joined = table.set_axis([name.replace("<", "_") for name in table], axis=1).astype(
        {"d": "category"}
    )
    matrix = xgboost.DMatrix(
        joined.loc[scores.index[scores.matched], export["features"]], enable_categorical=True
    )
    found = xgboost.Booster(model_file=export["out"]).predict(matrix)
    assert np.allclose(found, scores.probability.dropna(), atol=1e-6)
    [share] = (folder / "trial/model/hosts").rglob("local/*/*.json")
    share.rename("handed-over.json")
    assert share.name in cli("export", "model", code=3)["message"]
    cli("export", "model", "--share", "telco=handed-over.json")


def test_reports_on_other_objectives_show_their_own_charts(tmp_path, browser):
    for objective, wanted in (("multiclass", "Confusion matrix"), ("squared", "Residuals")):
        model = Guest().fit(*people(objective=objective), params(rounds=1))
        (tmp_path / "report.html").write_text(render(model))
        text = opened(browser, tmp_path / "report.html").inner_text("body")
        assert wanted in text and "ROC" not in text and "rows that it was trained on" in text


@pytest.mark.filterwarnings("ignore")
def test_a_large_confusion_matrix_is_whole_on_a_phone_and_on_paper(tmp_path, browser):
    X, _ = people(900, missing=0)
    y = pd.qcut(X.a, 18, labels=[f"a_class_with_a_long_name_{n}" for n in range(18)]).astype(str)
    model = Guest().fit(X, y, params(rounds=1))
    cells = shown(browser, tmp_path, model).locator("#confusion td").all_inner_texts()
    assert (len(cells), sum(map(int, cells))) == (18 * 18, 900)


def test_weighted_figures_are_marked_and_agree_with_each_other(tmp_path, browser):
    X, y = people(objective="multiclass")
    weight = pd.Series(np.where(y == "low", 5.0, 1), X.index, name="exposure")
    model = Guest().fit(X, y, params(rounds=1, class_weight={"top": 2}), weight=weight)
    page = shown(browser, tmp_path, model)
    assert "exposure" in page.inner_text("#weights") and "2 for “top”" in page.inner_text(
        "#weights"
    )
    assert "weighted accuracy" in page.inner_text("#quality")
    cells = np.array([float(text) for text in page.locator("#confusion td").all_inner_texts()])
    accuracy = model.summary["assessment"]["metrics"]["accuracy"]
    assert cells.reshape(3, 3).trace() / cells.sum() == pytest.approx(accuracy, abs=1e-3)
    for share in ((y == "low").mean(), weight[y == "low"].sum() / weight.sum()):
        assert f"low: {share:.1%}" in page.inner_text("#overlap")
    assert "weight" not in shown(browser, tmp_path, Guest().fit(X, y, params())).inner_text("body")


def test_rows_that_are_in_training_too_give_no_verdict(tmp_path, browser):
    X, y = people()
    with pytest.warns(UserWarning, match="100 ids are in both"):
        model = Federation(one=X[["c"]]).fit(
            X[["a"]][:200], y[:200], params(), validation=(X[["a"]][100:], y[100:])
        )
    page = shown(browser, tmp_path, model)
    assert "No verdict: 100 of" in page.inner_text("#gain")
    assert "held-out" not in page.inner_text("body") and not page.locator(".verdict").count()


def test_the_same_customers_in_another_month_are_counted(tmp_path, browser):
    X, y = people(200)
    months = [pd.concat({month: X}, names=["month", "id"]) for month in ("Jan", "Feb")]
    federation = Federation(one=pd.concat(months)[["c"]])
    training, later = (month[["a"]] for month in months)
    settings = params(protocol="lattice")
    model = federation.fit(training, y.to_numpy(), settings, validation=(later, y.to_numpy()))
    assert "200 of the" in shown(browser, tmp_path, model).inner_text("#same-customers")


def test_weighted_deciles_fit_a_phone_and_a_back_test_owns_up(folder, browser):
    X, y = people(2000)
    table = X.assign(y=y, w=1 + y)
    table.to_csv("guest.csv")
    table[:500].to_csv("more.csv")
    table[500:].drop(columns="w").to_csv("plain.csv")
    assert (
        "weighted by each row" in cli(*TRAIN, "--id", "id", "--weight", "w", "--rounds", 5)["log"]
    )
    cli("train", "--data", "more.csv", "--model", "model", "--warm-start", "--rounds", 1)
    evaluate = ["evaluate", "--model", "model", "--report", "page.html", "--compare-version", 1]
    log = cli(*evaluate, "--data", "guest.csv")["log"]
    assert log.count("trained on this very file") == 2 and "weighted by each row" in log
    assert "No verdict" in opened(browser, folder / "page.html").inner_text(".verdict")
    log = cli(*evaluate, "--data", "plain.csv")["log"]
    assert "lacks the weights 'w'" in log and "very file" not in log
    assert "Nothing in this section" in opened(browser, folder / "page.html").inner_text("#quality")


def test_the_verdict_names_only_hosts_with_splits_and_parts_columns_from_rows(tmp_path, browser):
    X, y = people(900)
    ours = X[["a", "b", "e", "f"]]
    federation = Federation(useful=X[["c"]][500:], idle=X[[]].assign(same=1))
    training, held = slice(0, 700), slice(700, None)
    settings = params(protocol="lattice")
    model = federation.fit(ours[training], y[training], settings, validation=(ours[held], y[held]))
    on_matched = Guest().predict(Guest().fit(ours[500:700], y[500:700], settings), ours[held])
    expected = roc_auc_score(y[held], on_matched.probability)
    assert model.summary["gain"]["same_rows"]["guest_alone"] == pytest.approx(expected)
    page = shown(browser, tmp_path, model)
    assert "useful" in page.inner_text(".verdict") and "idle" not in page.inner_text(".verdict")
    assert "idle won no split" in page.inner_text("#contributions")
    assert f"{expected:.4f}" in page.inner_text("#gain .tiles")
    assert f"{expected:.4f} on the matched rows" in page.inner_text("#two-effects")


def test_a_warm_start_says_what_came_from_its_parent(tmp_path, browser):
    X, y = people()
    first = Guest().fit(X, y, params(rounds=7, depth=4))
    second = Guest().fit(X[:100], y[:100], Params(rounds=2, depth=1), warm_start=first)
    page = shown(browser, tmp_path, second)
    assert "first 7 rounds came from its parent, version 1" in page.inner_text("#parent")
    assert "added 2 rounds of depth 1, on 100 rows" in page.inner_text("#parent")
    assert "9 rounds of depth" not in page.inner_text("body")


@pytest.mark.parametrize(
    ("settings", "true", "false"),
    [
        ({"guest_rounds": 1}, ["share a node, in 1 tree.", "Paillier"], ["ring-LWE", "metrics"]),
        (
            {"hide_partitions": True, "share_metrics": True},
            ["every row", "metrics"],
            ["Clustering"],
        ),
        ({"protocol": "lattice"}, ["own splits won", "ring-LWE"], ["Paillier", "share a node"]),
        ({"protocol": "sealed"}, ["No sum", "guest's whole binned"], ["Paillier", "Left or right"]),
    ],
)
def test_what_each_party_learned_follows_the_protocol(tmp_path, browser, settings, true, false):
    X, y = people(100)
    model = Federation(one=X[["c"]]).fit(X[["a"]], y, params(rounds=2, depth=1, **settings))
    text = shown(browser, tmp_path, model).inner_text("#learned")
    assert [words for words in true if words not in text] == []
    assert [words for words in false if words in text] == []


@pytest.mark.parametrize("part", ["format-1/pickles", "format-2/sealed-pickles"])
def test_a_stored_version_has_a_report_that_says_what_it_lacks(tmp_path, browser, part):
    model = pickle.loads((ROOT / "tests/fixtures" / part / "model.pickle").read_bytes())
    assert "Not recorded" in shown(browser, tmp_path, model).inner_text("#lineage")


def test_lineage_and_a_back_test_of_two_versions(folder, browser):
    hosts = ["--host", "one=one.csv"]
    train = [*TRAIN, *hosts, "--id", "id", "--rounds", 2, "--depth", 2]
    first = cli(*train, "--seed", 987654321)["lineage"]
    second = cli(*train, "--warm-start")["lineage"]
    digest = hashlib.sha256((folder / "guest.csv").read_bytes()).hexdigest()
    assert first["files"] == [{"role": "data", "name": "guest.csv", "sha256": digest}]
    assert (first["release"], second["parent_id"]) == (__version__, first["version_id"])
    assert "--rounds 2 --depth 2 --seed SECRET" in first["command"]
    text = opened(browser, folder / cli("report", "model")["out"]).inner_text("#lineage")
    fingerprint = second["snapshots"]["one"][0]["fingerprint"]
    assert all(part in text for part in (digest, fingerprint, second["trained_at"], "--warm-start"))

    table = pd.read_csv("guest.csv")
    table.assign(shop=[HOSTILE, "north", None] * 100).to_csv("later.csv", index=False)
    evaluate = ["evaluate", "--data", "later.csv", "--model", "model", *hosts, "--by", "shop"]
    summary = cli(*evaluate, "--compare-version", 1, "--report", "back.html")
    page = opened(browser, folder / "back.html")
    assert HOSTILE in page.inner_text("#segments") and "(missing)" in page.inner_text("#segments")
    for version in summary["compare"]["versions"]:
        assert f"{version['metrics']['auc']:.4f}" in page.inner_text("#compare")

    table.drop(columns="y").assign(shop="north", a=table.a + 3).to_csv("later.csv", index=False)
    stopped = cli(*evaluate, "--max-psi", 0.1, "--report", "drift.html", code=3)
    assert stopped["psi"] > 0.1 and "over --max-psi 0.1" in stopped["message"]
    assert "shifted" in opened(browser, folder / "drift.html").inner_text("#drift")
    assert cli(*evaluate, "--max-psi", stopped["psi"])["metrics"] == {}
    assert "excludes --rounds" in cli(*evaluate, "--max-psi", 1, "--rounds", 1, code=2)["message"]

    cli("screen", "--data", "guest.csv", "--id", "id", "--label", "y", "--out", "screen.html")
    opened(browser, folder / "screen.html")
