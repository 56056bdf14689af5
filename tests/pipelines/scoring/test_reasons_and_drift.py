"""Both services: reasons and points as in a batch, and drift over recent look-ups."""

import json
from contextlib import closing

import numpy as np
from parties import params, people
from services import ScoringService, until

from hetero_boost import Guest
from hetero_pipelines import connect, save

X, Y = people(missing=0)
OURS = X[["a", "b"]]
ROWS = OURS.reset_index().to_dict("records")


def deployed(serve, policy, *flags):
    service = serve(policy=policy, start=False)
    service.settings = service.settings.replace('"predict"]', '"predict", "lookup"]')
    url = service.start().url()
    with connect({"telco": url}, certs="certs") as hosts:
        settings = params(points="600:50:20", reason_text={"a": "Means", "b": "Means"})
        model = save(Guest(hosts).fit(OURS, Y, settings), "model")
    flags = ["--model", "model", "--host", f"telco={url}", "--certs", "certs", *flags]
    return service, model, closing(ScoringService(*flags, "--lookup-seconds", 30))


def test_a_request_gets_the_values_of_a_batch(serve):
    service, model, scoring = deployed(serve, "allow_shap = true\n", "--reasons-towards", "1")
    with connect({"telco": service.url()}, certs="certs") as hosts, scoring as call:
        for asked in ({"explain": True}, {"shap": True, "reasons": 1}, {"reasons_towards": 0}):
            batch = Guest(hosts).predict(model, OURS[:40], **{"reasons_towards": 1} | asked)
            _, reply = call({"rows": ROWS[:40], **asked})
            for row, (_, expected) in zip(reply["rows"], batch.iterrows(), strict=True):
                assert row["points"] == expected.points
                texts = expected.filter(regex=r"^reason_\d").dropna().tolist()
                assert [reason["text"] for reason in row["reasons"]] == texts
                assert ("contributions" in row) == ("shap" in asked)
                for name, value in row.get("contributions", {}).items():
                    assert value == expected[f"contribution_{name}"]
        assert "reasons" not in call({"rows": ROWS[:1]})[1]["rows"][0]
        for field, value in (("reasons", 0), ("reasons", True), ("reasons_towards", "maybe")):
            status, problem = call({"rows": ROWS[:1], field: value})
            assert (status, problem["field"]) == (422, field)


def test_each_service_logs_the_drift_of_its_own_columns(serve):
    service, _, scoring = deployed(serve, "")
    X[["c", "d"]].assign(c=np.nan).to_csv(service.folder / "people.csv")
    with scoring as call:
        status, problem = call({"rows": ROWS[:1], "shap": True})
        assert (status, "allow_shap" in problem["message"]) == (502, True)

        def host_warns():
            assert call({"rows": [row | {"b": 0} for row in ROWS[:100]]})[0] == 200
            return service.events("warning")

        [warning] = until(host_warns)
        assert "column 'c' is blank" in warning["message"]
        call.process.terminate()
        logged = [json.loads(line).get("message", "") for line in call.process.stderr]
    assert [text for text in logged if "drift" in text and "'b' has only one value" in text]
    assert not [text for text in logged if "'c'" in text]
