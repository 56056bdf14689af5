"""`serve-scores --unmatched own`, against a host service that goes down."""

from contextlib import closing

import pytest
from parties import params, people
from services import ScoringService

from hetero_boost import Guest
from hetero_pipelines import connect, save

X, Y = people(missing=0)
OURS = X[["a", "b"]]
APPLICANTS = OURS[:2].set_axis([X.index[0], "stranger"]).rename_axis("id")


@pytest.mark.parametrize("protocol", ["paillier", "sealed"])
def test_the_own_model_scores_strangers_and_everyone_while_the_host_is_down(serve, protocol):
    service = serve(policy=f'protocols = ["{protocol}"]\nmin_rounds = 1\n', start=False)
    service.settings = service.settings.replace('"predict"]', '"predict", "lookup"]')
    url = service.start().url()
    settings = params(rounds=2, depth=2)
    with connect({"telco": url}, certs="certs") as hosts:
        guest = Guest(hosts)
        model = save(guest.fit(OURS, Y, params(rounds=2, depth=2, protocol=protocol)), "model")
        joint = guest.predict(model, APPLICANTS).probability.tolist()
    alone = Guest().predict(Guest().fit(OURS, Y, settings), APPLICANTS).probability.tolist()

    flags = ["--model", "model", "--host", f"telco={url}", "--certs", "certs"]
    flags += ["--unmatched", "own", "--fallback", "--lookup-seconds", 30]
    with closing(ScoringService(*flags)) as call:

        def score():
            status, reply = call({"rows": APPLICANTS.reset_index().to_dict("records")})
            assert status == 200
            return [(r["probability"], r["own_model"], r["fallback"]) for r in reply["rows"]]

        assert score() == [(joint[0], False, False), (alone[1], True, False)]
        service.stop()
        assert score() == [(alone[0], True, True), (alone[1], True, True)]
