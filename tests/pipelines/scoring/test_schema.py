"""A request's cells are read as a batch reads them, and as the OpenAPI document says."""

import re

import numpy as np
import pandas as pd
import pytest
from parties import params, people
from pydantic import ValidationError

from hetero_boost import Guest
from hetero_boost.data.ids import encode_part
from hetero_boost.guest.online import OnlineScorer
from hetero_pipelines.scoring.schema import request_type

BLANKS = ["", " ", "NA", "n/a", "#N/A", " nan ", "NULL", "<NA>", "\\N", "None", "-", "."]
SPELLINGS = {
    "a": [*BLANKS, "1", " -1.5 ", "+.5", "2E-1", "Inf", "-infinity", "TRUE", "false"],
    "d": [*BLANKS, "Avon", " Bree ", "bree", "Elsewhere"],
    "seen": [*BLANKS, "2024-03-01", " 2023-11-01 10:30", "2024-02", "20231201", "2024/1/5"],
}
PLAIN_ROW = {"id": "x", "a": "0.1", "d": "Cair", "seen": "2024-01-01"}


@pytest.fixture(scope="module")
def model():
    X, y = people()
    seen = pd.Timestamp("2024-01-01") + pd.to_timedelta((X.c * 30).round(), "D")
    return Guest().fit(X[["a", "d"]].assign(seen=seen), y, params(rounds=20))


def cells(model, rows):
    request = request_type(model).model_validate({"rows": rows})
    return [list(vars(row).values())[1:] for row in request.rows]


@pytest.mark.filterwarnings("ignore:.*training never saw")
@pytest.mark.parametrize("column", SPELLINGS)
def test_each_spelling_gets_the_same_score_online_as_in_a_batch(model, column):
    rows = [PLAIN_ROW | {"id": n, column: text} for n, text in enumerate(SPELLINGS[column])]
    batch = Guest().predict(model, pd.DataFrame(rows).set_index("id")).probability.tolist()
    scorer = OnlineScorer(model, {}, average=False, fallback=False)
    ids = [encode_part(row["id"]) for row in rows]
    online = scorer.score(ids, cells(model, rows))
    assert [row["probability"] for row in online] == batch
    assert len(set(batch)) > 2


def test_the_users_spellings_of_missing_count_in_every_kind_of_column(model):
    model = model.model_copy(update={"reading": {"missing": ["?", "999"]}})
    rows = [
        {"id": 1, "a": " ? ", "d": "? ", "seen": "?"},
        {"id": 2, "a": 999.0, "d": 999, "seen": "999"},
        {"id": 3, "a": "9.99e2", "d": None, "seen": None},
    ]
    assert cells(model, rows) == [[None, None, None]] * 3


def test_json_values_are_read_without_being_text(model):
    rows = [PLAIN_ROW | {"a": a, "d": d} for a, d in ((True, True), (2, 2.0), (-(10**400), 2.5))]
    assert [row[:2] for row in cells(model, rows)] == [[1, "true"], [2, "2"], [-1e300, "2.5"]]


def test_the_document_lists_just_the_texts_that_a_number_field_takes(model):
    forms = request_type(model).model_json_schema()["$defs"]["Row"]["properties"]["a"]["anyOf"]
    patterns = [form["pattern"] for form in forms if "pattern" in form]

    def accepted(text):
        try:
            cells(model, [PLAIN_ROW | {"a": text}])
        except ValidationError:
            return False
        return True

    texts = [*SPELLINGS["a"], "old", "1,5", "\u0663", "n", "x", "-true", "1e", "N/A/", "1_0"]
    listed = [any(re.search(pattern, text) for pattern in patterns) for text in texts]
    assert listed == [accepted(text) for text in texts]
    assert np.count_nonzero(listed) == len(SPELLINGS["a"])
