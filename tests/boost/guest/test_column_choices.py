"""`ignore` and `monotone` on a host's columns. The oracle is a host that has done so itself."""

import pickle

import numpy as np
import pytest
from parties import Federation, logs, params, people, raw, shape

from hetero_boost import Callback, DataError, Guest, InvalidArgument, Params, PeerError
from hetero_boost.guest.checkpoint import NoCheckpoints
from hetero_boost.model import Model
from hetero_boost.wire import variables
from hetero_transfer.channel import Channel

X, Y = people(200)
OURS = X[["a", "b"]]
THEIRS = X[["c", "d", "e", "f"]]  # one.0 to one.3


def small(**settings):
    return params(**{"rounds": 2, "depth": 2, "bins": 6, **settings})


def host(table=THEIRS, **rules):
    return Federation({"one": rules}, one=table)


def used(model):
    return {entry["column"] for entry in model.summary["importance"]} - {"a", "b"}


def assert_same_model(federation, model, oracle, expected):
    assert shape(model) == shape(expected)
    assert federation.share("one", model).share == oracle.share("one", expected).share


@pytest.fixture
def sent(monkeypatch):
    """The name and the bytes of every message that any party sends."""
    messages = []
    send = Channel.send

    def record(channel, variable, message, *rest, **options):
        messages.append((variable, message.SerializeToString()))
        return send(channel, variable, message, *rest, **options)

    monkeypatch.setattr(Channel, "send", record)
    return messages


def has_matched(sent):
    return any(variable is variables.ID_OFFER for variable, _ in sent)


@pytest.mark.parametrize("mode", [{}, {"hide_partitions": True}, {"protocol": "lattice"}], ids=str)
def test_the_model_is_that_of_a_host_without_the_column(mode):
    settings = {"rounds": 3, "column_sample": 0.6, **mode}
    oracle = host(THEIRS.drop(columns="c"))
    expected = oracle.fit(OURS, Y, small(**settings))
    federation = host(THEIRS.assign(c=["bad", *map(str, range(199))]))
    model = federation.fit(OURS, Y, small(ignore="one.0", **settings))
    assert_same_model(federation, model, oracle, expected)
    assert used(model) == {f"one.{int(name[4:]) + 1}" for name in used(expected)} != set()

    federation.tables = oracle.tables  # the column is not needed to score
    scores = federation.predict(model, OURS, raw=True, explain=True)
    assert np.array_equal(raw(scores), raw(oracle.predict(expected, OURS, raw=True)))
    assert {name[name.index("one.") :] for name in scores if "one." in name} == used(model)


def test_a_sealed_model_never_has_the_column_and_refuses_a_constraint():
    federation = host(X[["c", "f"]])
    sealed = {"protocol": "sealed", "rounds": 1, "depth": 1, "bins": 4}
    model = federation.fit(OURS[["b"]], Y, Params(ignore="one.0", **sealed))
    assert federation.results["one"] == {"f": 1}
    assert model.summary["hosts"]["one"]["columns"] == 1
    with pytest.raises(InvalidArgument, match="monotone"):
        federation.fit(OURS, Y, Params(monotone={"one.0": 1}, **sealed))


def test_a_constraint_is_as_the_hosts_own_and_a_warm_start_keeps_it():
    oracle = host(monotone={"c": -1})
    federation = host(publish=["c"])
    expected = oracle.fit(OURS, Y, small())
    model = federation.fit(OURS, Y, small(monotone={"C": -1}))
    assert shape(model) != shape(host().fit(OURS, Y, small()))
    expected = oracle.fit(OURS, Y, Params(monotone={"a": 1}), warm_start=expected)
    model = federation.fit(OURS, Y, Params(monotone={"a": 1}), warm_start=model)
    assert_same_model(federation, model, oracle, expected)
    assert model.params.monotone == {"C": -1, "a": 1}

    model = federation.fit(OURS, Y, Params(monotone={"one.0": 0}, rounds=1), warm_start=model)
    model = federation.fit(OURS, Y, Params(), refit=model)
    assert federation.share("one", model).share.columns[0].monotone == 0


@pytest.mark.parametrize(
    ("monotone", "refusal"),
    [({"one.0": -1}, "conflicts"), ({"one.0": 0}, "conflicts"), ({"one.1": 1}, "categories")],
)
def test_a_host_refuses_a_constraint_against_its_own_or_on_categories(monotone, refusal):
    with pytest.raises(PeerError, match=refusal):
        host(monotone={"C": 1}).fit(OURS, Y, small(monotone=monotone))


def test_a_constraint_that_the_host_has_too_is_accepted():
    assert host(monotone={"c": 1}).fit(OURS, Y, small(monotone={"one.0": 1})).rounds == 2


@pytest.mark.parametrize("name", ["two.0", "one.", "one.-1", "one.*", "one.1.5", " "])
def test_an_entry_that_can_be_no_hosts_column_fails_before_any_contact(name, sent):
    with pytest.raises(DataError, match="the table has no column"):
        host().fit(OURS, Y, small(ignore=name))
    assert sent == []


def test_with_no_hosts_a_hosts_column_is_an_unknown_one():
    with pytest.raises(DataError, match=r"no column 'one\.0' to ignore"):
        Guest().fit(OURS, Y, small(ignore="one.0"))


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("secret", "names are 'one.calls';"),
        ("one.secret", "names are 'one.calls';"),
        ("incmoe", "names are 'one.calls';"),
        ("one.2", r"has one.0 to one.1"),
    ],
)
def test_an_unknown_name_fails_before_matching_and_never_crosses(name, problem, sent):
    table = X[["c", "e"]].set_axis(["calls", "secret"], axis=1)
    with pytest.raises(DataError, match=problem):
        host(table, publish=["calls"]).fit(OURS, Y, small(ignore=name))
    assert not has_matched(sent)
    assert not any(b"secret" in message or b"incmoe" in message for _, message in sent)


def test_a_name_that_two_hosts_publish_needs_its_host_and_the_guests_own_goes_first():
    rules = {"one": {"publish": ["c"]}, "two": {"publish": ["C"]}}
    federation = Federation(rules, one=X[["c", "d"]], two=X[["e", "f"]].rename(columns={"f": "C"}))
    with pytest.raises(InvalidArgument, match=r"any of 'one\.c', 'two\.C'"):
        federation.fit(OURS, Y, small(ignore="c"))
    federation.fit(OURS, Y, small(ignore="two.c"))
    assert [list(counts) for counts in federation.results.values()] == [["c", "d"], ["e"]]

    model = federation.fit(OURS.assign(**{"c": 1, "one.1": 2}), Y, small(ignore=["c", "one.1"]))
    assert [column.name for column in model.share.columns] == ["a", "b"]
    assert [list(counts) for counts in federation.results.values()] == [["c", "d"], ["e", "C"]]
    assert "host_columns" not in model.summary


def test_one_column_cannot_have_two_directions():
    with pytest.raises(InvalidArgument, match="the same column"):
        host(publish=["c"]).fit(OURS, Y, small(monotone={"c": 1, "one.0": -1}))


def test_numbers_outlast_changes_to_the_table_and_leave_a_new_model_as_it_would_be():
    federation = host()
    with logs("has not numbered this dataset for us before"):
        federation.fit(OURS, Y, small(ignore="one.3"))
    changed = X[["f", "e", "c"]].rename(columns={"c": "C"}).assign(g=X.f)  # g ties with f
    federation.tables["one"] = changed[["g", "f", "C", "e"]]
    settings = {"rounds": 4, "column_sample": 0.7}
    model = federation.fit(OURS, Y, small(ignore=["one.2", "one.1"], **settings))

    oracle = host(changed[["g", "f", "C"]])
    assert_same_model(federation, model, oracle, oracle.fit(OURS, Y, small(**settings)))
    assert model.summary["host_columns"]["one"]["numbers"] == [4, 3, 0]
    assert {"one.0", "one.4"} <= used(model) <= {"one.0", "one.3", "one.4"}


def test_the_warning_of_a_leak_gives_the_number_to_ignore():
    federation = host(THEIRS.assign(leak=Y))
    with pytest.warns(UserWarning, match="giving one.4 to `ignore`"):
        federation.fit(OURS, Y, small(ignore="one.0"))


def test_later_versions_keep_a_choice_until_a_refit_gives_it_anew(sent):
    federation = host(publish=["c"])
    first = federation.fit(OURS, Y, small(ignore="c", holdout=0.2))
    assert first.summary["gain"] and first.own.params.ignore == ()
    stored = pickle.loads(pickle.dumps(Model.model_validate_json(first.model_dump_json())))

    federation.hosts["one"]._rules = host().hosts["one"]._rules  # it is published no more
    second = federation.fit(OURS.assign(note=1), Y, Params(ignore="note"), warm_start=stored)
    third = federation.fit(OURS.assign(c=X.b), Y, Params(), refit=second)
    assert list(federation.results["one"]) == ["d", "e", "f"]
    assert [column.name for column in third.share.columns] == ["a", "b", "c"]

    sent.clear()
    with pytest.raises(PeerError, match="warm start cannot drop its column 3"):
        federation.fit(OURS.assign(c=X.b), Y, Params(ignore="one.3"), warm_start=third)
    assert not has_matched(sent)

    fourth = federation.fit(OURS, Y, Params(ignore="one.3"), refit=third)
    assert set(federation.results["one"]) == {"c", "d", "e"}
    assert "one.0" in used(fourth)


class Remembered(NoCheckpoints):
    def save(self, checkpoint):
        self.first, self.rounds = checkpoint, []

    def append(self, trained):
        self.rounds.append(trained)

    def load(self):
        checkpoint = self.first.with_rounds(self.rounds)
        return checkpoint.model_validate_json(checkpoint.model_dump_json())


@pytest.mark.parametrize("breaks_at", [0, 1])
def test_a_resumed_job_keeps_its_choices(breaks_at):
    class Break(Callback):
        def on_round_start(self, progress):
            if progress.round == breaks_at:
                raise KeyboardInterrupt

    settings = small(ignore="c", monotone={"one.3": -1})
    federation = host(publish=["c"])
    store = Remembered()
    with pytest.raises(KeyboardInterrupt):
        federation.fit(OURS, Y, settings, checkpoints=store, callbacks=[Break()])
    model = federation.fit(OURS, Y, settings, checkpoints=store, resume=True)
    expected = federation.fit(OURS, Y, settings)
    assert_same_model(federation, model, federation, expected)
    assert model.summary["host_columns"] == expected.summary["host_columns"]


def moved(federation, table, *, model_registers=True):
    """A host with the same shares, and a dataset that has never been numbered."""
    later = host(table)
    later.hosts["one"]._shares = federation.hosts["one"]._shares
    if not model_registers:
        later.hosts["one"]._shares._column_registers.clear()
    return later


def test_a_model_takes_its_numbers_to_a_new_dataset():
    federation = host()
    model = federation.fit(OURS, Y, small(ignore="one.0"))
    later = moved(federation, THEIRS[["f", "e", "d", "c"]])
    later.fit(OURS, Y, Params(), refit=model)
    assert list(later.results["one"]) == ["d", "e", "f"]
    later.fit(OURS, Y, small(ignore="one.3"))
    assert list(later.results["one"]) == ["e", "d", "c"]


def test_a_number_that_the_model_and_the_dataset_dispute_is_refused():
    federation = host()
    model = federation.fit(OURS, Y, small(ignore="one.0"))
    later = moved(federation, THEIRS[["f", "d", "e", "c"]])
    later.fit(OURS, Y, small(rounds=1))
    with pytest.raises(DataError, match="one column in this model, and another in the dataset"):
        later.fit(OURS, Y, Params(ignore="one.3"), refit=model)
    with logs("keeps its own numbers"):
        later.fit(OURS, Y, Params(), refit=model)
    assert list(later.results["one"]) == ["d", "e", "f"]
    later.fit(OURS, Y, Params(ignore="one.1"), refit=model)  # on which they agree
    assert list(later.results["one"]) == ["e", "f", "c"]


@pytest.mark.parametrize("keeps_share", [True, False])
def test_a_choice_is_refused_once_the_host_has_lost_what_it_meant(keeps_share):
    federation = host()
    model = federation.fit(OURS, Y, small(ignore="one.3"))
    table = THEIRS.assign(new=X.b)[["c", "d", "e", "new", "f"]]
    later = moved(federation, table, model_registers=False) if keeps_share else host(table)
    with pytest.raises(DataError, match="has lost its record"):
        later.fit(OURS, Y, Params(), refit=model)
    later.fit(OURS, Y, Params(ignore=()), refit=model)
    assert set(later.results["one"]) == set(table)


def test_a_refit_that_chooses_one_partys_columns_keeps_the_others_choices():
    federation = host()
    first = federation.fit(OURS, Y, small(ignore=["a", "one.0"], monotone={"b": 1, "one.2": -1}))
    second = federation.fit(OURS, Y, Params(ignore="one.3", monotone={"b": -1}), refit=first)
    assert second.params.ignore == ("a", "one.3")
    assert second.params.monotone == {"one.2": -1, "b": -1}
    third = federation.fit(OURS, Y, Params(ignore="b", monotone={}), refit=second)
    assert (third.params.ignore, third.params.monotone) == (("one.3", "b"), {})
    assert federation.fit(OURS, Y, Params(ignore=""), refit=third).params.ignore == ()


def test_a_warm_start_may_ignore_a_column_that_its_table_lacks(sent):
    federation = host()
    first = federation.fit(OURS, Y, small())
    with pytest.warns(UserWarning, match="changes nothing in a warm start"):
        second = federation.fit(OURS, Y, Params(ignore="notes"), warm_start=first)
    assert second.rounds == 4
    assert variables.COLUMN_CHOICES not in dict(sent)


@pytest.mark.filterwarnings("ignore:ignore")
@pytest.mark.parametrize("table", [OURS, OURS.assign(notes=1)], ids=["absent", "present"])
def test_a_warm_start_only_adds_to_the_ignored_columns_and_resumes_so(table):
    first = Guest().fit(OURS, Y, small(ignore="b"))
    options = {"warm_start": first, "checkpoints": Remembered()}
    for resume in (False, True):
        second = Guest().fit(table, Y, Params(ignore="notes"), resume=resume, **options)
        assert second.params.ignore == ("b", "notes")
