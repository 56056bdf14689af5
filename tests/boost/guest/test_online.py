"""Online scoring, with hosts that answer in this process."""

import pandas as pd
import pytest
from parties import Federation, params, people, two_hosts

from hetero_boost.data.ids import encode_part
from hetero_boost.data.table import read_columns
from hetero_boost.guest.online import OnlineScorer
from hetero_boost.host.lookup import LookupResponder
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.model.reasons import Explaining
from hetero_boost.params import HostRules
from hetero_transfer.errors import PeerUnavailable


@pytest.mark.parametrize("objective", ["binary", "multiclass", "tweedie"])
def test_online_scores_and_reasons_equal_batch_ones(objective):
    X, y = people(objective=objective)
    ours, federation = two_hosts(X)
    model = federation.fit(ours, y, params(objective=objective, rounds=6))
    federation.tables["two"] = X.iloc[9:][["e", "f"]]

    def asker(name):
        stored, frame = federation.share(name, model), federation.tables[name]
        host = LookupResponder(
            Snapshot(frame, HostRules(), b"key"), stored, read_columns(frame, stored.share.columns)
        )
        return lambda question: host.answer(question.ids, explain=True).SerializeToString()

    for unmatched in ("empty", "average"):
        online = OnlineScorer(
            model,
            {n: asker(n) for n in ("one", "two")},
            average=unmatched == "average",
            fallback=False,
        )
        found = pd.DataFrame(
            online.score(
                [*map(encode_part, X.index)], ours.to_numpy().tolist(), explaining=Explaining()
            ),
            X.index,
        )
        batch = federation.predict(model, ours, unmatched=unmatched, explain=True)
        reasons = found.pop("reasons")
        pd.testing.assert_frame_equal(
            found[9:], batch[found.columns][9:], check_dtype=False, check_exact=True
        )
        assert found.prediction[:9].isna().all() == (unmatched == "empty")
        first_reasons = [own[0]["text"] for own in reasons.dropna()]
        assert first_reasons == batch.reason_1.dropna().tolist()
        assert len(first_reasons) >= len(X) - 9
    pd.testing.assert_frame_equal(found, batch[found.columns], check_dtype=False, rtol=1e-12)


def test_a_host_that_is_down_fails_a_request_unless_averages_may_stand_in():
    X, y = people()
    federation = Federation(one=X.iloc[1:][["c"]])
    model = federation.fit(X[["a"]], y, params())
    request = [encode_part(X.index[0])], [[X.a.iloc[0]]]

    def down(question):
        raise PeerUnavailable("one", "is down")

    strict = OnlineScorer(model, {"one": down}, average=True, fallback=False)
    with pytest.raises(PeerUnavailable, match="host one is down"):
        strict.score(*request, explaining=Explaining())
    lenient = OnlineScorer(model, {"one": down}, average=False, fallback=True)
    [row] = lenient.score(*request, explaining=Explaining())
    batch = federation.predict(model, X[["a"]], unmatched="average", explain=True).iloc[0]
    assert (row["fallback"], row["matched"]) == (True, False)
    assert (row["probability"], row["reasons"][0]["text"]) == (batch.probability, batch.reason_1)
