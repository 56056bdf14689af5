"""Online scores of a model with an offset equal a batch's, from a host in this process."""

from contextlib import closing

import numpy as np
import pytest
from offsets import rated
from parties import params
from services import until

from hetero_boost import Guest
from hetero_boost.guest.hosts import HostLink
from hetero_boost.guest.online import OnlineScorer, OnlineScorerWithOwn
from hetero_pipelines.hosting.local_host import LocalHostServer
from hetero_pipelines.hosting.local_orders import MAIN_DATASET, LocalHostOrders
from hetero_pipelines.scoring.app import _score_rows
from hetero_pipelines.scoring.host_client import HostClient
from hetero_pipelines.scoring.schema import request_type
from hetero_pipelines.tables.settings import ReadSettings
from hetero_transfer.client import Client
from hetero_transfer.errors import PeerUnavailable

X, y = rated("squared", rows=120)
OURS = X.drop(columns="c")
UNKNOWN = slice(None, None, 7)  # to the host


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    X[["c"]].drop(X.index[UNKNOWN]).to_csv(folder / "host.csv")
    orders = LocalHostOrders(
        name="one",
        socket=str(folder / "s"),
        tables={MAIN_DATASET: str(folder / "host.csv")},
        shares_folder=str(folder),
        reading=ReadSettings(id="id").model_dump(),
        workers=1,
        timeout=60,
        patience=60,
    )
    host = LocalHostServer(orders, print, lambda thread: None)
    with closing(Client(orders.socket, paced=False)) as connection:
        yield HostLink(connection, MAIN_DATASET)
    host._server.stop()


def train(link, protocol):
    settings = params(objective="squared", offset="start", rounds=2, depth=1, protocol=protocol)
    return Guest({"one": link}).fit(OURS, y, settings)


def is_ready(scorer):
    try:
        scorer.prepare_hosts()
    except PeerUnavailable:  # the host is reading its table
        return False
    return True


def online(scorer):
    body = {"rows": OURS.reset_index().to_dict("records")}
    request = request_type(scorer.model).model_validate(body)
    rows = [list(vars(row).values()) for row in request.rows]
    return [row["prediction"] for row in _score_rows(scorer, rows)]


@pytest.mark.parametrize(
    ("protocol", "unmatched"), [("paillier", "average"), ("paillier", "own"), ("sealed", "own")]
)
def test_online_scores_equal_batch_ones(link, protocol, unmatched):
    model = train(link, protocol)
    hosts = {"one": HostClient("one", link, seconds=60)}
    scorer = OnlineScorerWithOwn(model, hosts, fallback=False)
    if unmatched == "average":
        scorer = OnlineScorer(model, hosts, average=True, fallback=False)
    until(lambda: is_ready(scorer))
    batch = Guest({"one": link}).predict(model, OURS, unmatched=unmatched)
    assert not batch.matched[UNKNOWN].any()
    assert online(scorer) == batch.prediction.tolist()
    assert np.abs(batch.prediction - X.start).max() < 1


def test_a_fallback_has_the_offsets(link):
    def down(question):
        raise PeerUnavailable("one", "is down")

    model = train(link, "paillier")
    by_own = online(OnlineScorerWithOwn(model, {"one": down}, fallback=True))
    assert by_own == Guest().predict(model.own, OURS).prediction.tolist()
    by_average = online(OnlineScorer(model, {"one": down}, average=False, fallback=True))
    assert np.abs(by_average - X.start).max() < 1 < X.start.std()
