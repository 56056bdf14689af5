"""Screening with hosts, against a direct count on the joined table."""

import json

import numpy as np
import pandas as pd
import pytest
from direct_count import assert_binary, coarse_people, evidence, groups, of_bins, stability
from leak_search import Haystack
from parties import SHORT_KEY, Federation, people, shuffled

from hetero_boost import DataError, Guest, Params, PeerError, Refusal
from hetero_boost.host import policy
from hetero_boost.params import MAX_NOISE
from hetero_boost.wire import requests
from hetero_transfer.channel import Channel

X, SIGNAL = coarse_people()
LATER, _ = coarse_people(rows=300, seed=1)
Y = (SIGNAL > 1).astype(int)
WEIGHT = pd.Series(np.random.default_rng(2).lognormal(size=len(X)), X.index)
OURS = X[["a", "b"]]
MATCHED = X.index[30:-20]
NAMES = {"a": "a", "b": "b", "one.0": "c", "one.1": "d", "two.0": "e", "two.1": "f"}

under_both_protocols = pytest.mark.parametrize("protocol", ["paillier", "lattice"])


def settings(**changes):
    return Params(**SHORT_KEY | changes)


def federation(**options):
    """Two hosts, each of which lacks some of the guest's rows."""
    one = shuffled(X.iloc[30:][["c", "d"]])
    return Federation(one=one, two=shuffled(X.iloc[:-20][["e", "f"]]), **options)


def columns_of(screening):
    """Each column of the summary, with the matched rows' cells in it."""
    json.dumps(screening.summary, allow_nan=False)
    columns = screening.summary["columns"]
    assert [column["column"] for column in columns] == list(NAMES)
    return [(column, X.loc[MATCHED, NAMES[column["column"]]]) for column in columns]


def with_policy(monkeypatch, **limits):
    monkeypatch.setattr(policy, "UNRESTRICTED", policy.UNRESTRICTED.model_copy(update=limits))


@under_both_protocols
def test_two_classes_and_two_periods(protocol):
    parties = federation(rules={"one": {"publish": ["d"]}})
    parties.validation = {"one": shuffled(LATER[["d", "c"]]), "two": LATER.iloc[10:][["e", "f"]]}
    screening = parties.screen(OURS, Y, settings(protocol=protocol), compare=LATER[["b", "a"]])
    for column, cells in columns_of(screening):
        assert_binary(column, cells, Y[MATCHED])
        assert of_bins(column, "events") == Y[MATCHED].groupby(groups(cells)).sum().tolist()
        assert column["psi"] == pytest.approx(stability(cells, LATER.iloc[10:][cells.name]))
        says_what_bins_hold = bool({"from", "categories"} & set(column["bins"][-1]))
        assert says_what_bins_hold == (column["party"] == "guest")

    summary = screening.summary
    assert [column["name"] for column in summary["columns"]] == ["a", "b", None, "d", None, None]
    assert screening.columns.kind.tolist().index("category") == 3
    assert (summary["input_rows"], summary["rows"], summary["match_rate"]) == (400, 350, 0.875)
    assert summary["compare"] == {"input_rows": 300, "rows": 290, "match_rate": 290 / 300}
    assert summary["hosts"]["one"] == {"ids": 370, "common": 370, "columns": 2, "noise": 0}
    assert summary["labels"] == {
        "matched": {"rows": 350, "event_rate": Y[MATCHED].mean()},
        "unmatched": {"rows": 50, "event_rate": Y.drop(MATCHED).mean()},
    }
    assert not summary["noisy"]


@under_both_protocols
def test_weighted_rows(protocol):
    screening = federation().screen(OURS, Y, settings(protocol=protocol), weight=WEIGHT)
    for column, cells in columns_of(screening):
        assert_binary(column, cells, Y[MATCHED], WEIGHT[MATCHED])
        assert column["psi"] is None
    rate = screening.summary["labels"]["matched"]["event_rate"]
    assert rate == pytest.approx(np.average(Y[MATCHED], weights=WEIGHT[MATCHED]))


@pytest.mark.parametrize(("protocol", "weight"), [("lattice", None), ("paillier", WEIGHT)])
def test_several_classes_are_each_set_against_the_rest(protocol, weight):
    y = pd.qcut(SIGNAL, 3, ["low", "mid", "top"]).astype(str)
    y.iloc[:5] = "only unmatched"
    screening = federation().screen(OURS, y, settings(protocol=protocol), weight=weight)
    assert screening.summary["labels"]["unmatched"]["class_shares"]["only unmatched"] > 0
    y = y[MATCHED]
    weight = pd.Series(1, MATCHED) if weight is None else weight[MATCHED]
    for column, cells in columns_of(screening):
        shares = pd.crosstab(groups(cells), y, weight, aggfunc="sum", normalize="index")
        assert np.allclose(pd.DataFrame(of_bins(column, "class_shares")), shares, rtol=1e-8)
        assert of_bins(column, "rows") == y.groupby(groups(cells)).size().tolist()
        values = pd.Series({name: evidence(cells, y == name, weight)[0] for name in shares})
        assert column["iv_by_class"] == pytest.approx(values.to_dict())
        assert column["iv"] == pytest.approx(np.average(values[y], weights=weight))
        logs = [by_class["mid"] for by_class in of_bins(column, "woe_by_class")]
        assert logs == pytest.approx(evidence(cells, y == "mid", weight)[1])


@pytest.mark.parametrize(("protocol", "weight"), [("paillier", None), ("lattice", WEIGHT)])
def test_amounts_get_means_and_the_share_of_variance_explained(protocol, weight):
    screening = federation().screen(OURS, SIGNAL, settings(protocol=protocol), weight=weight)
    y = SIGNAL[MATCHED]
    weight = pd.Series(1, MATCHED) if weight is None else weight[MATCHED]
    mean = np.average(y, weights=weight)
    assert screening.summary["labels"]["matched"]["mean"] == pytest.approx(mean)
    for column, cells in columns_of(screening):
        by_group = groups(cells)
        means = (weight * y).groupby(by_group).sum() / weight.groupby(by_group).sum()
        within = (weight * (y - by_group.map(means)) ** 2).sum()
        assert of_bins(column, "rows") == y.groupby(by_group).size().tolist()
        assert of_bins(column, "mean") == pytest.approx(means.tolist())
        assert column["eta_squared"] == pytest.approx(1 - within / (weight * (y - mean) ** 2).sum())
        assert column["iv"] is None


@under_both_protocols
def test_a_column_has_the_same_figures_at_a_host_as_at_the_guest(protocol):
    table, y = people(rows=200)
    days = pd.to_datetime("2024-01-01") + pd.to_timedelta(np.arange(200), "D")
    towns = table.d.fillna("Avon").replace({"Esk": "Bree", "Fenn": "Cair"})
    table = table.assign(day=days, town=towns, same=7.0, empty=np.nan)
    later = table.iloc[50:].assign(c=table.c + 1, day=days[50:] + pd.Timedelta(days=90), empty=1.0)
    later.loc[later.index[:20], ["d", "town", "same"]] = ["Gil", "Gil", np.nan]

    parties = Federation(one=shuffled(table))
    parties.validation["one"] = later
    params = settings(protocol=protocol, bins=4, hide_partitions=True)
    bins = parties.screen(table, y, params, compare=later)
    for frame, key in ((bins.columns, "kind"), (bins.bins, "categories")):
        frame = frame.drop(columns=["column", "name", "from", "below", key], errors="ignore")
        ours, theirs = (part.drop(columns="party") for _, part in frame.groupby("party"))
        pd.testing.assert_frame_equal(ours, theirs.set_axis(ours.index), check_exact=True)
    assert bins.bins.query("new").column.tolist() == ["town", "empty", "one.7", "one.9"]


@under_both_protocols
def test_either_party_may_have_no_columns(protocol):
    parties = Federation(one=X[["c"]], two=X[[]], three=X[[]].assign(same=1))
    screening = parties.screen(X[[]], Y, settings(protocol=protocol), compare=X[[]])
    assert screening.columns.column.tolist() == ["one.0", "three.0"]
    assert_binary(screening.summary["columns"][0], X.c, Y)
    assert screening.columns.iv[1] == 0


def test_many_loans_of_a_customer_count_as_in_the_joined_table(monkeypatch):
    loans = pd.DataFrame({"id": X.index[np.arange(900) % 300], "loan": np.arange(900)})
    joined = loans.join(X, on="id").set_index(["id", "loan"])
    y = pd.Series(np.random.default_rng(3).integers(2, size=900), joined.index)
    parties = Federation(one=X[["c"]])
    params = settings(protocol="lattice", match_by=["id"])
    screening = parties.screen(joined[["a"]], y, params, compare=joined[["a"]][:400].swaplevel())
    column = screening.summary["columns"][1]
    assert_binary(column, joined.c, y)
    assert column["psi"] == pytest.approx(stability(joined.c, joined.c[:400]))

    with_policy(monkeypatch, min_rows=301)
    with pytest.raises(PeerError, match="needs 301 matched people, not 300"):
        parties.screen(joined[["a"]], y, params)


@pytest.mark.parametrize(
    ("protocol", "y", "weight"),
    [
        ("paillier", Y, None),
        ("lattice", Y, WEIGHT),
        ("lattice", SIGNAL, WEIGHT),
        ("paillier", pd.qcut(SIGNAL, 3).astype(str), None),
    ],
)
@pytest.mark.parametrize("sigma", [1e7, MAX_NOISE])
@pytest.mark.filterwarnings("ignore:column .* may be a leak")
def test_a_hosts_noise_is_added_and_said(monkeypatch, protocol, y, weight, sigma):
    with_policy(monkeypatch, noise=sigma)
    parties = Federation(one=X[["c", "d", "e", "f"]])
    with pytest.warns(UserWarning, match="host one adds noise"):
        noisy = parties.screen(OURS, y, settings(protocol=protocol), weight=weight, compare=OURS)
    json.dumps(noisy.summary, allow_nan=False)
    exact = Guest().screen(X, y, weight=weight, compare=X)
    assert noisy.summary["noisy"]
    assert noisy.columns.noisy.tolist() == [False] * 2 + [True] * 4
    assert noisy.bins.rows[:11].tolist() == exact.bins.rows[:11].tolist()  # the guest's
    assert noisy.bins.rows.tolist() != exact.bins.rows.tolist()
    assert noisy.bins.compare_rows.tolist() != exact.bins.compare_rows.tolist()
    assert not (noisy.bins.filter(regex="rows|events|weight|rate|shares") < 0).any(axis=None)
    if sigma < MAX_NOISE:  # a row is 2^22 units or more, as in training
        assert (noisy.bins.compare_rows - exact.bins.compare_rows).abs().max() < 35


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"protocols": ("sealed",)}, "does not allow this guest the protocol 'paillier'"),
        ({"max_bins": 9}, "allows 2 to 9 bins, not 10"),
        ({"min_key_bits": 1024}, "key bits, not 512"),
        ({"min_rows": 401}, "needs 401 matched rows, not 400$"),
        ({"min_rows": 51}, "needs 51 matched rows, not 50, in the period to compare"),
    ],
)
def test_a_hosts_policy_holds(monkeypatch, limits, message):
    with_policy(monkeypatch, **limits)
    with pytest.raises(PeerError, match=message):
        Federation(one=X[["c"]]).screen(OURS, Y, settings(), compare=OURS[:50])


def test_a_host_refuses_to_screen_under_the_sealed_protocol(monkeypatch):
    sealed = requests.ProtocolChoice("sealed")
    half = "hetero_boost.protocols.paillier.guest.half.PaillierGuest"
    monkeypatch.setattr(f"{half}.training_choice", lambda self, params: sealed)
    with pytest.raises(PeerError, match="the sealed protocol shows no sums"):
        Federation(one=X[["c"]]).screen(OURS, Y, settings())


def test_a_host_that_does_not_know_the_task_is_called_too_old(monkeypatch):
    def as_released(channel, message):
        raise channel.broke("an unknown task")

    monkeypatch.setattr(requests, "_read_screen_request", as_released)
    with pytest.raises(PeerError, match=r"^host one is too old to screen; it needs an upgrade"):
        Federation(one=X[["c"]]).screen(OURS, Y, settings())


def test_a_host_that_was_called_to_screen_does_not_train():
    parties = Federation(one=X[["c"]])
    parties.hosts["one"].fit = lambda table, **extras: parties.hosts["one"].screen(table)
    with pytest.raises(PeerError, match="called to screen, and not to train"):
        parties.fit(OURS, Y, settings())
    assert isinstance(parties.served["one"].exception(), Refusal)


def test_too_few_matches_are_refused():
    parties = Federation(one=X[["c"]][Y == 0])
    with pytest.raises(DataError, match="the matched rows have only one class, 0"):
        parties.screen(OURS, Y, settings())
    with pytest.raises(DataError, match=r"under `min_matched=0\.9`"):
        parties.screen(OURS, Y, settings(min_matched=0.9))
    with pytest.raises(DataError, match="no compared ids are common"):
        parties.screen(OURS, Y, settings(), compare=LATER[["a", "b"]])


@under_both_protocols
def test_no_cell_category_name_or_label_crosses(monkeypatch, protocol):
    crossed = {"guest": bytearray(), "host": bytearray()}
    deliver = Channel.deliver

    def recording(channel, frame, timeout=None):
        crossed[channel.role].extend(frame.SerializeToString())
        deliver(channel, frame, timeout)

    monkeypatch.setattr(Channel, "deliver", recording)
    table, y = people(rows=60, objective="squared")
    theirs = pd.DataFrame({"secret number": table.c, "secret town": "secret " + table.d})
    parties = Federation(one=theirs)
    parties.screen(table[["a"]], y, settings(protocol=protocol, bins=3), compare=table[["a"]])
    assert b"secret" not in crossed["guest"]
    assert not Haystack(bytes(crossed["guest"])).leaks(table.c.astype(np.float32))
    assert not Haystack(bytes(crossed["host"])).leaks([*y, *(y - y.mean())])
