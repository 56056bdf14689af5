"""Sums of shared vectors over both parties' private subsets, against plain integer products."""

import copy

import numpy as np
import pytest
from sharing_pair import Pair

from hetero_crypto.lattice import arithmetic
from hetero_crypto.lattice.numpy_arithmetic import NumpyArithmetic
from hetero_crypto.lattice.parameters import DEGREE
from hetero_crypto.lattice.shared import SharedSums, Subsets

BINS = 4


@pytest.fixture(scope="module")
def pair():
    return Pair()


class BothEnds:
    """Both parties' sums over random subsets. A column's first is full, and its last is empty."""

    def __init__(self, pair, people, column_counts, per_column=3):
        self.pair = pair
        self.people = people
        self.draw = np.random.default_rng(people)
        self.subsets = []
        for columns in column_counts:
            members = self.draw.random((columns, per_column, BINS)) < 0.5
            members[:, 0] = True
            members[:, -1] = False
            bins = self.draw.integers(BINS, size=(columns, people), dtype=np.uint8)
            self.subsets.append(Subsets(bins, members))
        self.all_columns = [np.arange(columns) for columns in column_counts]
        self.ends = pair.run(SharedSums, self.subsets, column_counts[::-1])

    def random_shares(self, count):
        """Return shares of vectors of any words. The first vector is all ones in binary."""
        first, vectors = self.draw.integers(2**64, size=(2, count, self.people), dtype=np.uint64)
        vectors[0] = 2**64 - 1
        return first, vectors - first

    def add_up(self, shares, columns):
        return self.pair.run(
            lambda _, end, *arguments: end.add_up(*arguments),
            self.ends,
            shares,
            columns,
            columns[::-1],
        )

    def assert_exact(self, count, columns=None):
        columns = columns or self.all_columns
        shares = self.random_shares(count)
        table = [
            members[subsets.bins[column]]
            for subsets, chosen in zip(self.subsets, columns, strict=True)
            for column in chosen
            for members in subsets.members[column]
        ]
        table = np.array(table, np.uint64).reshape(-1, self.people)
        first, second = self.add_up(shares, columns)
        assert np.array_equal(first + second, (shares[0] + shares[1]) @ table.T)  # modulo 2⁶⁴


@pytest.mark.parametrize("people", [1, DEGREE, DEGREE + 1])
def test_sums_are_exact_at_the_edges_of_a_block(pair, people):
    BothEnds(pair, people, [2, 1]).assert_exact(3)


def test_sums_are_exact_where_the_vectors_take_several_passes_and_exchanges(pair):
    BothEnds(pair, 8 * DEGREE + 5, [1, 1]).assert_exact(17)


def test_sums_are_exact_where_one_hint_takes_more_exchanges_than_the_other(pair):
    BothEnds(pair, 50, [1, 27], per_column=5).assert_exact(2)


def test_sums_stay_exact_when_a_batch_of_secrets_runs_out(pair):
    both = BothEnds(pair, 20, [1, 1])
    for count in (1, 15, 16, 31, 5):
        both.assert_exact(count)


@pytest.mark.parametrize("column_counts", [[0, 2], [2, 0]])
def test_a_party_may_have_no_columns(pair, column_counts):
    BothEnds(pair, 30, column_counts).assert_exact(3)


def test_only_the_chosen_columns_are_added_up(pair):
    both = BothEnds(pair, 30, [3, 3])
    for chosen in ([0, 2], [1]), ([], [2]), ([1], []), ([], []):
        both.assert_exact(2, [np.array(columns, np.intp) for columns in chosen])


def test_numpy_at_one_party_works_with_the_kernel_at_the_other(pair, monkeypatch):
    monkeypatch.setattr(arithmetic, "chosen", [arithmetic.chosen(), NumpyArithmetic()].pop)
    BothEnds(pair, DEGREE + 9, [1, 1]).assert_exact(3)


def test_the_same_vectors_are_sent_under_new_secrets_each_time(pair):
    both = BothEnds(pair, 30, [1, 1])
    shares = both.random_shares(1)
    beginnings = []
    for _ in range(2):
        both.add_up(shares, both.all_columns)
        beginnings.append([np.frombuffer(link.sent[0][:4000], np.uint8) for link in pair.links])
    assert np.mean(np.equal(*beginnings)) < 0.02  # by chance, one byte in 256


def test_an_end_cannot_be_copied(pair):
    with pytest.raises(TypeError, match="secrets"):
        copy.deepcopy(BothEnds(pair, 5, [1, 1]).ends[0])
