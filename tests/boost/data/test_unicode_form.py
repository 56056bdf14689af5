"""Categories have one Unicode form, except in a model that was trained on several."""

import numpy as np
import pandas as pd
import pytest
from parties import Federation, params, raw

from hetero_boost import Guest
from hetero_boost.data import table
from hetero_boost.guest.online import OnlineScorer

COMPOSED = "Caf\u00e9"
DECOMPOSED = "Cafe\u0301"
CITIES = [COMPOSED, DECOMPOSED, "Dock"]
X = pd.DataFrame({"city": np.repeat(CITIES, [20, 20, 50])})
y = X.city.map(dict(zip(CITIES, [1.5, 9.5, 4.5], strict=True)))
ONE_OF_EACH = X.iloc[[0, 20, 40]]
pytestmark = pytest.mark.filterwarnings("ignore:.*(may be a leak|differ only in)")


def online(model):
    scorer = OnlineScorer(model, {}, average=False, fallback=False)
    rows = scorer.score([b"1", b"2", b"3"], [[city] for city in CITIES])
    return [row["prediction"] for row in rows]


def test_two_forms_are_one_category_in_batch_and_online():
    model = Guest().fit(X, y, params(learning_rate=1, l2=0))
    assert model.share.columns[0].categories == (COMPOSED, "Dock")
    assert Guest().predict(model, ONE_OF_EACH).prediction.tolist() == pytest.approx([5.5, 5.5, 4.5])
    assert online(model) == pytest.approx([5.5, 5.5, 4.5])


@pytest.mark.parametrize("recorded", [10_000, 0])
@pytest.mark.parametrize("at_host", [False, True])
def test_a_model_that_tells_the_forms_apart_scores_as_it_did(monkeypatch, recorded, at_host):
    federation = Federation(one=X) if at_host else Federation()
    own = X[[]] if at_host else X
    with monkeypatch.context() as as_released:
        as_released.setattr(table, "composed_categories", lambda values: values)
        as_released.setattr("hetero_boost.data.categories._MAX_RECORDED", recorded)
        model = federation.fit(own, y, params(learning_rate=1, l2=0))
    assert raw(federation.predict(model, own, raw=True))[:, 0] == pytest.approx(y)
    if not at_host:
        assert online(model) == pytest.approx([1.5, 9.5, 4.5])
