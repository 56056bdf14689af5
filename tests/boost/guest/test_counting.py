"""Screening without labels: the number of common ids, and nothing of which they are."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from parties import Federation, people

from hetero_boost import DataError, Guest, InvalidArgument, Params, PeerError
from hetero_boost.guest import counting
from hetero_boost.wire import variables
from hetero_transfer.channel import Channel

X, Y = people(120)


@pytest.mark.parametrize("seed", range(4))
def test_the_count_is_that_of_pythons_sets(seed):
    draw = np.random.default_rng(seed)
    ours, one, two = (X[draw.random(len(X)) < draw.uniform(0.1, 1)] for _ in range(3))
    summary = Federation(one=one, two=two).screen(ours).summary
    for name, theirs in {"one": one, "two": two}.items():
        common = len(set(ours.index) & set(theirs.index))
        expected = {"ids": len(theirs), "common": common, "match_rate": common / len(ours)}
        assert summary["hosts"][name] == expected
    assert summary["match_rate"] is None  # that would take knowing which ids each host has


@pytest.mark.parametrize(("theirs", "rate"), [(X[:30], 0.25), (X, 1), (people(9, seed=1)[0], 0)])
@pytest.mark.filterwarnings("ignore:.*ids")
def test_one_host_gives_the_match_rate_under_any_protocol(theirs, rate):
    screening = Federation(one=theirs).screen(X[[]], params=Params(protocol="sealed"))
    assert screening.summary["match_rate"] == rate
    assert screening.columns.empty
    assert f"{rate * 120:.0f} at one" in repr(screening)


def test_a_person_with_several_rows_counts_once():
    index = pd.MultiIndex.from_product([X.index[:40], [1, 2]], names=["id", "loan"])
    loans = pd.DataFrame(index=index)
    summary = Federation(one=X[10:]).screen(loans, params=Params(match_by="id")).summary
    assert (summary["input_rows"], summary["ids"], summary["match_rate"]) == (80, 40, 0.75)
    with pytest.raises(DataError, match="parts"):
        Federation(one=X).screen(loans)


def test_neither_party_can_tell_which_ids_are_common(monkeypatch):
    sent = []
    send = Channel.send
    tags = []
    sortable_tags = counting.sortable_tags

    def record_message(channel, variable, *rest, **options):
        sent.append(variable)
        return send(channel, variable, *rest, **options)

    def record_tags(parts):
        tags.append(sortable_tags(parts))
        return tags[-1]

    monkeypatch.setattr(Channel, "send", record_message)
    monkeypatch.setattr(counting, "sortable_tags", record_tags)
    federation = Federation(one=X[:60])
    federation.screen(X)
    federation.screen(X)
    from_guest = {variable for variable in sent if variable.sender == "guest"}
    assert from_guest == {variables.OPEN, variables.BLINDED_IDS}

    ours, theirs, ours_again, theirs_again = tags
    assert np.isin(ours, theirs).sum() == 60
    assert (np.isin(ours, theirs) != np.isin(ours_again, theirs_again)).any()  # so not by place
    assert not np.isin(theirs, theirs_again).any()


@pytest.mark.parametrize(
    "options", [{"weight": Y}, {"compare": X}, {"params": Params(min_matched=0.5)}]
)
def test_what_needs_labels_is_refused(options):
    with pytest.raises(InvalidArgument, match="needs labels"):
        Federation(one=X).guest.screen(X, **options)


def test_there_is_nothing_to_count_with_no_host():
    with pytest.raises(InvalidArgument, match="needs a host"):
        Guest().screen(X)


def test_a_host_that_was_called_to_train_does_not_count():
    federation = Federation(one=X)
    with ThreadPoolExecutor() as threads:
        threads.submit(federation.hosts["one"].fit, X)
        with pytest.raises(PeerError, match="called to train, and not to screen"):
            federation.guest.screen(X)
