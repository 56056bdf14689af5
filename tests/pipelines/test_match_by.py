"""`--match-by` in the commands, the scoring service, updates and the estimators."""

import asyncio
import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from loans import joined, loan_book
from parties import SHORT_KEY_FLAGS, Federation, cli, params, shape

from hetero_boost import DataError, Guest
from hetero_boost.data.table import read_columns
from hetero_boost.guest.online import OnlineScorer
from hetero_boost.host.lookup import LookupResponder
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.params import HostRules
from hetero_pipelines import HeteroBoostClassifier, Updater, load, save
from hetero_pipelines.scoring.app import make_app

OURS, y, THEIRS = loan_book()
THEIRS = THEIRS.iloc[4:][["c", "e"]]
JOINED = joined(OURS, THEIRS)
SMALL = {"rounds": 2, "depth": 2, "bins": 6}
IDS = ["--id", "customer", "--id", "loan"]
HOST = ["--host", "one=one.csv"]
TRAIN = ["train", "--data", "loans.csv", *IDS, "--label", "y", *HOST, "--model", "model"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    OURS.assign(y=y).to_csv("loans.csv")
    THEIRS.to_csv("one.csv")


def test_the_commands_train_score_and_export_the_joined_tables_model(files):
    THEIRS.rename(index=str.upper).to_csv("one.csv")
    small = ["--rounds", 2, "--depth", 2, "--bins", 6, *SHORT_KEY_FLAGS]
    trained = cli(*TRAIN, *small, "--match-by", "Customer", "--normalise-ids", "case")
    assert f"{len(JOINED)} of {len(OURS)} rows, and 86 of 90 people" in trained["log"]
    alone = Guest().fit(JOINED, y[JOINED.index], params(**SMALL))
    assert trained["loss"] == pytest.approx(alone.summary["loss"], rel=1e-12)

    cli("predict", "--model", "model", "--data", "loans.csv", *HOST, "--out", "scores.csv")
    scores = pd.read_csv("scores.csv", index_col=["customer", "loan"])
    assert scores.index.equals(OURS.index)
    exported = cli("export", "--model", "model")
    oracle = xgboost.Booster(model_file=exported["out"])
    expected = oracle.predict(xgboost.DMatrix(JOINED.set_axis(exported["features"], axis=1)))
    assert scores.probability[JOINED.index].to_numpy() == pytest.approx(expected, abs=1e-6)


def test_a_local_host_that_lacks_an_id_column_points_to_the_flag(files):
    assert "give those as --match-by" in cli(*TRAIN, code=4)["log"]


def test_check_compares_only_the_matched_columns_with_a_hosts(files):
    assert "one is ready to train" in cli("check", *IDS, *HOST, "--match-by", "customer")["log"]


def test_an_audit_refuses_it_by_name(files):
    flags = ["--data", "loans.csv", *IDS, "--label", "y", *HOST, "--match-by", "customer"]
    assert "match_by: an audit" in cli("audit", *flags, code=2)["message"]


def post(app, body):
    """Call the scoring route as a web server would, and return the JSON of its reply."""
    scope = {"type": "http", "method": "POST", "path": "/v1/score", "query_string": b""}
    scope["headers"] = [(b"content-type", b"application/json")]
    sent = []

    async def receive():
        return {"type": "http.request", "body": json.dumps(body).encode()}

    async def send(message):
        sent.append(message)

    asyncio.run(app(scope, receive, send))
    return json.loads(sent[-1]["body"])


def test_the_scoring_service_looks_up_the_customer_and_echoes_the_loan():
    ours = OURS.swaplevel()
    federation = Federation(one=THEIRS)
    model = federation.fit(ours, y.to_numpy(), params(match_by="customer", **SMALL))
    stored = federation.share("one", model)
    snapshot = Snapshot(THEIRS, HostRules(), b"key")
    host = LookupResponder(snapshot, stored, read_columns(THEIRS, stored.share.columns))

    def ask(question):
        return host.answer(question.ids, explain=False).SerializeToString()

    scorer = OnlineScorer(model, {"one": ask}, average=False, fallback=False)
    rows = json.loads(ours.reset_index().to_json(orient="records", double_precision=15))
    reply = post(make_app(scorer, has_token=False), {"rows": rows})
    online = pd.DataFrame(reply["rows"]).set_index(["loan", "customer"])
    assert online.index.equals(ours.index)
    assert np.array_equal(online.probability, federation.predict(model, ours).probability, True)


def test_an_update_trains_on_several_loans_of_a_customer(tmp_path):
    federation = Federation(one=THEIRS)
    save(federation.fit(OURS, y, params(match_by="customer", **SMALL)), tmp_path)
    updater = Updater(federation.guest, tmp_path, params(**SMALL), rows_per_update=len(OURS))
    with pytest.raises(DataError, match="the rows must have the id columns 'customer', 'loan'"):
        updater.add(OURS.swaplevel(), y.to_numpy())

    def serve(name):
        return federation.hosts[name].fit(THEIRS)

    federation._run(["one"], serve, lambda: updater.add(OURS, y))
    alone = Guest().fit(JOINED, y[JOINED.index], params(**SMALL | {"rounds": 4}))
    assert shape(load(tmp_path)) == shape(alone)


def test_an_estimator_takes_it_with_hosts_and_without():
    settings = {"match_by": "customer", "protocol": "lattice", **SMALL}
    joint = HeteroBoostClassifier(hosts={"one": THEIRS}, **settings).fit(OURS, y)
    alone = HeteroBoostClassifier(**settings).fit(JOINED, y[JOINED.index])
    assert shape(joint.model_) == shape(alone.model_)
    assert alone.predict_proba(JOINED).shape == (len(JOINED), 2)
