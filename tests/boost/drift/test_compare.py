"""Drift is found where a feed has broken, and not where only chance is at work."""

import numpy as np
import pandas as pd
import pytest
from parties import DATA, Federation, logs, needs_data, params, people, warnings_of

from hetero_boost import Guest
from hetero_boost.data.columns import choose_columns
from hetero_boost.data.table import read_columns
from hetero_boost.drift.compare import compare
from hetero_boost.drift.profile import make_profile
from hetero_boost.drift.window import WINDOW_PEOPLE, DriftWindow
from hetero_boost.host import policy
from hetero_boost.params import ColumnRules

X, Y = people(600)
LATER, _ = people(200, seed=1)


def profiled(training):
    columns = choose_columns(training, ColumnRules())
    rows = np.arange(len(training))
    return columns, make_profile(read_columns(training, columns), rows)


def problems(training, scored):
    columns, profile = profiled(training)
    found = compare(profile, read_columns(scored, columns), np.arange(len(scored)))
    return {drift.column: drift.problem for drift in found if drift.problem}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, {}),
        ({"a": np.nan, "d": None}, {"a": "blank", "d": "blank"}),
        ({"b": 0.0, "d": "Avon"}, {"b": "constant", "d": "constant"}),
        ({"c": LATER.c * 100, "e": LATER.e + 1.5}, {"c": "shifted", "e": "shifted"}),
        ({"d": LATER.d.str.upper()}, {"d": "shifted"}),
        ({"f": LATER.f.mask(np.arange(200) < 120)}, {"f": "shifted"}),
    ],
)
def test_each_kind_of_break_is_named(change, expected):
    assert problems(X, LATER.assign(**change)) == expected


def test_a_column_that_was_blank_or_constant_drifts_only_by_changing():
    training = X.assign(blank=np.nan, one=1.0)
    assert problems(training, LATER.assign(blank=np.nan, one=1.0)) == {}
    for other in (0.0, 2.0):
        found = problems(training, LATER.assign(blank=other, one=other))
        assert found == {"blank": "shifted", "one": "shifted"}


def test_a_rare_flag_or_a_sparse_column_may_be_absent_from_a_batch():
    is_rare = np.arange(len(X)) < 6
    training = X.assign(flag=is_rare * 1.0, sparse=X.a.where(is_rare))
    assert problems(training, LATER.assign(flag=0.0, sparse=np.nan)) == {}


def public_tables():
    return [*sorted(DATA.glob("pairs/*.csv")), *sorted(DATA.glob("raw/*.csv"))]


@needs_data
@pytest.mark.parametrize("path", public_tables(), ids=lambda path: path.stem)
def test_no_batch_of_a_public_table_drifts_by_chance(path):
    frame = pd.read_csv(path, sep=";" if "bank" in path.name else ",", na_values=" ")
    columns = choose_columns(frame, ColumnRules())
    table = read_columns(frame, columns)
    draw = np.random.default_rng(0)
    training, others = np.array_split(draw.permutation(len(frame)), 2)
    for trained_on in (training, training[:100]):
        profile = make_profile(table, trained_on)
        for size in [1, 5, *[30] * 10, 60, 150, len(others)]:
            rows = draw.permutation(others)[:size]
            assert [one for one in compare(profile, table, rows) if one.problem] == []


@pytest.mark.parametrize("protocol", ["lattice", "sealed"])
@pytest.mark.parametrize("tells", [True, False])
def test_only_a_columns_owner_is_told_its_name(protocol, tells, monkeypatch):
    rules = policy.UNRESTRICTED.model_copy(update={"share_drift": tells})
    monkeypatch.setattr(policy, "UNRESTRICTED", rules)
    federation = Federation(one=X[["c", "e"]].add_prefix("secret_"))
    model = federation.fit(X[["a", "b"]], Y, params(protocol=protocol, rounds=1, depth=2))
    federation.tables["one"] = LATER[["c", "e"]].add_prefix("secret_")
    assert warnings_of(federation.predict, model, LATER) == ""

    federation.tables["one"] = federation.tables["one"].assign(secret_c=np.nan)
    with pytest.warns(UserWarning) as caught:
        scores = federation.predict(model, LATER.assign(b=7))
    assert scores.attrs["drift"] == {
        "columns": {"b": "constant"},
        "hosts": {"one": 1 if tells else None},
    }
    at_host = [str(one.message) for one in caught if "/host/" in one.filename]
    at_guest = "\n".join(str(one.message) for one in caught if "/host/" not in one.filename)
    assert ["'secret_c' is blank" in text for text in at_host] == [True]
    assert "'b' has only one value" in at_guest
    assert "secret" not in at_guest
    assert ("host one finds that 1 of" in at_guest) == tells


def test_one_persons_many_rows_are_no_constant_column():
    model = Guest().fit(X, Y, params())
    assert warnings_of(Guest().predict, model, X.iloc[[0] * 200]) == ""


def test_a_version_with_no_profile_scores_and_says_so():
    model = Guest().fit(X, Y, params()).model_copy(update={"profile": None})
    with logs("check for drift is not available"):
        assert Guest().predict(model, LATER).attrs["drift"]["columns"] is None


def test_a_window_logs_a_break_once_and_then_its_end(caplog):
    columns, profile = profiled(X[["a"]])
    good = people(2000, seed=2)[0][["a"]]
    table = read_columns(pd.concat([good, good.assign(a=np.nan)]), columns)
    window = DriftWindow("version 1", profile, lambda rows: (table, np.array(rows)))

    def look_up(rows):
        for row in rows:
            window.add([(row, row)])

    look_up([*range(WINDOW_PEOPLE), *[2000] * 1000])
    assert caplog.messages == []
    look_up(range(2000, 3000))
    look_up(range(1000, 1600))
    kinds = [text.split("'a' ")[1][:9] for text in caplog.messages]
    assert kinds == ["has shift", "is blank ", "has shift", "no longer"]


def test_a_person_with_many_rows_counts_once():
    model = Guest().fit(X, Y, params())
    batch = pd.concat([LATER[:40], *[LATER[:1]] * 500])
    assert Guest().predict(model, batch).attrs["drift"]["columns"] == {}
    assert Guest().predict(model, batch[11:].assign(a=np.nan)).attrs["drift"]["columns"]
    assert Guest().predict(model, batch[12:].assign(a=np.nan)).attrs["drift"]["columns"] is None


@pytest.mark.filterwarnings("ignore")
def test_a_warm_start_does_not_make_a_broken_feed_or_a_few_rows_the_standard():
    federation = Federation(one=X[["c", "e"]])
    first = federation.fit(X[["a", "b"]], Y, params(protocol="lattice"))
    federation.tables["one"] = X[["c", "e"]].assign(c=np.nan)
    with pytest.warns(UserWarning, match="'c' is blank in all of the rows of this warm start"):
        second = federation.fit(X[["a", "b"]][:50], Y[:50], params(rounds=1), warm_start=first)
    moved = X[["a", "b"]].assign(a=X.a + 1)
    drift = federation.predict(second, moved).attrs["drift"]
    assert drift == {"columns": {"a": "shifted"}, "hosts": {"one": 1}}

    third = federation.fit(moved, Y, params(rounds=1), warm_start=second)
    assert federation.predict(third, moved).attrs["drift"] == {"columns": {}, "hosts": {"one": 1}}
