"""With `match_by`, many rows of the guest's train and score against one row of a host's."""

import numpy as np
import pandas as pd
import pytest
from joined_halves import joined_trees
from loans import customers_of, joined, loan_book
from parties import Federation, params, raw, shape, shuffled, warnings_of

from hetero_boost import Callback, DataError, Guest, InvalidArgument, Params, PeerError
from hetero_boost.tree.binning import bin_table
from hetero_boost.wire.messages_pb2 import Consent
from hetero_pipelines import Checkpoints
from hetero_transfer.channel import Channel

OURS, y, THEIRS = loan_book()
ONE = shuffled(THEIRS.iloc[4:][["c", "d"]])
TWO = shuffled(THEIRS.iloc[:-4][["e", "f"]], 2)
JOINED = joined(joined(OURS, ONE), TWO)
SMALL = {"rounds": 2, "depth": 2, "bins": 6}


def by_customer(**settings):
    return params(**{"match_by": "customer", **SMALL, **settings})


def on_joined_table(**settings):
    return Guest().fit(JOINED, y[JOINED.index], params(**SMALL | settings))


class Uncalled:
    def open(self, peer):
        raise AssertionError("the host was called")


NO_CALLS = Guest({"one": Uncalled()})


@pytest.fixture(scope="module")
def trained():
    federation = Federation(one=ONE, two=TWO)
    return federation, federation.fit(OURS, y, by_customer())


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("protocol", ["paillier", "lattice"])
def test_the_model_is_the_joined_tables(protocol, hidden):
    federation = Federation(one=ONE, two=TWO)
    settings = by_customer(protocol=protocol, hide_partitions=hidden, row_sample=0.8)
    model = federation.fit(OURS, y, settings)
    alone = on_joined_table(row_sample=0.8)

    assert shape(model) == shape(alone)
    of_c = [split.threshold for split in alone.share.splits if split.column == 2]
    hosts = federation.share("one", model).share.splits
    assert of_c and [split.threshold for split in hosts if split.column == 0] == of_c
    scores = federation.predict(model, OURS, raw=True)
    expected = Guest().predict(alone, JOINED, raw=True)
    assert np.array_equal(raw(scores.loc[JOINED.index]), raw(expected))
    assert scores.matched.sum() == len(JOINED) < len(OURS)


def test_a_sealed_model_is_grown_on_the_joined_table(monkeypatch):
    binned = []

    def noting(table, bins):
        binned.append(table.loaded())
        return bin_table(table, bins)

    monkeypatch.setattr("hetero_boost.protocols.sealed.host.booster.bin_table", noting)
    theirs = ONE[["c"]].fillna(0)  # sealed has fewer candidates for missing values
    federation = Federation(one=theirs)
    model = federation.fit(OURS, y, by_customer(protocol="sealed", rounds=1, depth=1))
    table = joined(OURS, theirs)
    alone = Guest().fit(table, y[table.index], params(rounds=1, depth=1, bins=6))

    assert np.array_equal(np.sort(binned[0].values[0]), np.sort(table.c.astype("f4")))
    [[root, *leaves]] = joined_trees(model, federation.share("one", model).share, table)
    assert (root.column, root.split.threshold) == ("c", alone.share.splits[0].threshold)
    assert [leaf.value for leaf in leaves] == pytest.approx(alone.trees[0].value[1:], abs=0.06)
    expected = model.start_scores[0] + sum(leaf.value * leaf.rows for leaf in leaves)
    scores = federation.predict(model, OURS, raw=True).loc[table.index]
    assert raw(scores)[:, 0] == pytest.approx(expected, abs=1e-4)


def test_summaries_count_people_as_well_as_rows(trained):
    federation, model = trained
    expected = {"input_rows": len(OURS), "rows": len(JOINED), "input_people": 90, "people": 82}
    assert expected.items() <= model.summary.items()
    assert expected.items() <= federation.evaluate(model, OURS, y).items()
    assert "people" not in on_joined_table().summary


def test_the_cache_tells_two_loans_of_one_customer_apart(trained):
    federation, model = trained
    table = JOINED[["a", "b"]].sort_index()
    is_first = ~customers_of(table).duplicated()
    has_second = customers_of(table).duplicated(keep=False)
    first = table[is_first & has_second]
    second = table[~is_first].groupby("customer").head(1)
    assert list(customers_of(first)) == list(customers_of(second))
    expected = Guest().predict(on_joined_table(), JOINED, raw=True)
    for rows, cached_rounds in ((first, 0), (second, 0), (shuffled(first), 2), (table[::-1], 0)):
        scores = federation.predict(model, rows, raw=True)
        assert scores.attrs["start_round"] == cached_rounds
        assert np.array_equal(raw(scores), raw(expected.loc[rows.index]))


def test_a_table_to_score_is_matched_by_the_columns_name(trained):
    federation, model = trained
    expected = federation.predict(model, OURS).probability.to_numpy()
    for table in (OURS.swaplevel(), OURS.droplevel("loan")):
        assert np.array_equal(federation.predict(model, table).probability, expected, True)
    with pytest.raises(InvalidArgument, match=r"match_by: 'customer' must be among .* 'loan'"):
        NO_CALLS.predict(model, OURS.droplevel("customer"))


def test_a_warm_start_and_a_refit_remember_it(trained):
    federation, model = trained
    warm = federation.fit(OURS, y, Params(rounds=1), warm_start=model)
    assert shape(warm) == shape(on_joined_table(rounds=3))
    assert shape(federation.fit(OURS, y, refit=model)) == shape(model)


@pytest.mark.parametrize("other", [(), "loan", ("customer", "loan")])
def test_a_warm_start_cannot_change_it(trained, other):
    with pytest.raises(InvalidArgument, match="match_by: a warm start keeps it"):
        NO_CALLS.fit(OURS, y, Params(match_by=other), warm_start=trained[1])


def test_a_resumed_job_remembers_it(tmp_path):
    class Break(Callback):
        def on_round_start(self, progress):
            if progress.round == 1:
                raise KeyboardInterrupt

    federation = Federation(one=ONE, two=TWO)
    checkpoints = Checkpoints(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        federation.fit(OURS, y, by_customer(), callbacks=[Break()], checkpoints=checkpoints)
    model = federation.fit(OURS, y, checkpoints=checkpoints, resume=True)
    assert shape(model) == shape(on_joined_table())


def test_several_columns_match_in_the_order_given_wherever_they_stand():
    def banks(table):
        return pd.Index(customers_of(table).str[-1], name="bank")

    ours = OURS.set_index(banks(OURS), append=True).reorder_levels(["loan", "bank", "customer"])
    theirs = ONE.set_index(banks(ONE), append=True)
    settings = by_customer(match_by=["customer", "bank"])
    model = Federation(one=theirs).fit(ours, y.to_numpy(), settings)
    table = joined(OURS, ONE)
    alone = Guest().fit(table, y[table.index], params(**SMALL))
    assert [tree.left for tree in model.trees] == [tree.left for tree in alone.trees]
    assert model.summary["loss"] == pytest.approx(alone.summary["loss"], rel=1e-12)


@pytest.mark.parametrize(
    ("table", "match_by", "message"),
    [
        (OURS, "a", "'a' must be among the table's id columns, which are 'customer', 'loan'"),
        (OURS, ["customer", "customer"], "names a column twice"),
        (OURS.reset_index(drop=True), "customer", "have no names"),
        (OURS.rename_axis([None, "loan"]), "loan", "needs a name"),
    ],
)
def test_a_column_that_is_no_id_is_refused_before_a_host_is_called(table, match_by, message):
    with pytest.raises(InvalidArgument, match=f"^match_by: .*{message}"):
        NO_CALLS.fit(table, y.to_numpy(), by_customer(match_by=match_by))


def test_a_holdout_keeps_a_customers_loans_together():
    model = Federation(one=ONE, two=TWO).fit(OURS, y, by_customer(holdout=0.3))
    alone = on_joined_table(holdout=0.3, holdout_by="customer")
    assert model.summary["assessment"]["customer"] == "customer"
    assert shape(model) == shape(alone)
    assert model.summary["metrics"] == alone.summary["metrics"]
    assert model.summary["gain"]["joint"] == pytest.approx(
        alone.summary["metrics"]["validation"]["auc"][-1]
    )


def test_holdout_by_may_join_customers_but_not_cut_one():
    with pytest.raises(InvalidArgument, match="holdout_by: 'loan' would put one person's rows"):
        NO_CALLS.fit(OURS, y, by_customer(holdout=0.3, holdout_by="loan"))
    homes = OURS.set_index(pd.Index(customers_of(OURS).str[-1], name="home"), append=True)
    model = Guest().fit(homes, y.to_numpy(), by_customer(holdout=0.3, holdout_by="home"))
    assert model.summary["assessment"]["customer"] == "home"


def test_people_in_both_training_and_validation_are_warned_of():
    is_later = customers_of(OURS).duplicated()
    arguments = OURS[~is_later], y[~is_later], by_customer()
    text = warnings_of(Guest().fit, *arguments, validation=(OURS[is_later], y[is_later]))
    assert f"{customers_of(OURS[is_later]).nunique()} people are in both" in text


def test_validation_rows_must_have_their_id_columns_in_the_same_order():
    with pytest.raises(DataError, match="validation rows must have the id columns 'customer', "):
        NO_CALLS.fit(OURS, y, by_customer(), validation=(OURS.swaplevel(), y.to_numpy()))


def test_the_errors_of_a_user_who_forgot_it_point_to_it():
    with pytest.raises(DataError, match=r"ids are duplicated.*`match_by`"):
        NO_CALLS.fit(OURS.droplevel("loan"), y.to_numpy())
    with pytest.raises(DataError, match=r"numbers of id parts differ.*`match_by`"):
        Federation(one=ONE).fit(OURS, y, params())


def test_a_host_that_does_not_echo_it_is_too_old_and_is_offered_no_id(monkeypatch):
    sent = []
    send = Channel.send

    def as_released(self, variable, message, *arguments, **options):
        sent.append(variable.name)
        if isinstance(message, Consent):
            message.ClearField("max_repeated_rows")
        return send(self, variable, message, *arguments, **options)

    monkeypatch.setattr(Channel, "send", as_released)
    with pytest.raises(PeerError, match="host one is too old to train with `match_by`"):
        Federation(one=ONE).fit(OURS, y, by_customer())
    assert sent == ["open", "consent"]
