"""The split search and the leaves, on shares, against exact fractions."""

import random
from fractions import Fraction

import numpy as np
import pytest
from sharing_pair import Pair, share, signed, within

from hetero_boost.protocols.sealed.fixed_point import SCORE_WIDTH, split_pairs
from hetero_boost.protocols.sealed.leaves import leaf_values
from hetero_boost.protocols.sealed.rules import Rules
from hetero_boost.protocols.sealed.search import Field, find_winners

PER_COLUMN = 3
GUEST_COUNT = 6
CANDIDATES = 15
ROOM = 2**30 - 1  # for the sizes of all gradients, and for all hessians with twice the penalty


@pytest.fixture(scope="module")
def pair():
    return Pair()


def as_pairs(sums):
    """Turn [..., gradient or hessian] into words."""
    sums = np.array(sums, object)
    return sums[..., 0] * 2**32 + sums[..., 1]


@pytest.mark.parametrize("field_bits", [16, 24, 32])
def test_pairs_are_split_exactly(pair, field_bits):
    highs, lows = (within(2 ** (field_bits - 2), 400, seed) for seed in (0, 1))
    shares = share(highs * 2**field_bits + lows, 2 * field_bits)
    first, second = pair.run(lambda t, x: split_pairs(t, x, field_bits), shares)
    found = [signed(halves, 64).tolist() for halves in zip(first, second, strict=True)]
    assert found == [highs.tolist(), lows.tolist()]


def search(pair, rules, totals, lefts, needs_missing=()):
    """Return each node's winning candidate, from 0, or None. Check the sums that come with it."""
    bits = np.isin(np.arange(CANDIDATES), needs_missing)
    is_guests = np.arange(CANDIDATES) < GUEST_COUNT
    fields = [Field(PER_COLUMN, GUEST_COUNT, bits & own) for own in (is_guests, ~is_guests)]
    shares = share(as_pairs(totals), 64, 1), share(as_pairs(lefts), 64, 2)
    halves = pair.run(find_winners, (rules, Rules()), fields, *shares)
    guests = signed([half.guest_numbers for half in halves], 32)
    hosts = signed([half.host_numbers for half in halves], 32)
    left_sums = signed([half.left_sums for half in halves], 64)
    winners = []
    for node, (guest, host) in enumerate(zip(guests, hosts, strict=True)):
        assert 0 <= guest <= GUEST_COUNT and 0 <= host <= CANDIDATES - GUEST_COUNT
        assert not (guest and host)
        winners.append(guest - 1 if guest else GUEST_COUNT + host - 1 if host else None)
        if winners[-1] is not None:
            assert left_sums[node] == as_pairs(lefts[node][winners[-1]])
    return winners


def gain(rules, total, left):
    """Return XGBoost's gain, or None if a child is too light."""
    right = total[0] - left[0], total[1] - left[1]
    if min(left[1], right[1]) < rules.min_child_weight:
        return None
    of_left, of_right, of_node = (Fraction(g * g, h + rules.l2) for g, h in (left, right, total))
    return of_left + of_right - of_node


def gain_range(rules, total, left):
    """Return the least and the most that a gain may seem, by the rounding that `search` states."""
    (g, h), (left_g, left_h) = total, left
    s = h + 2 * rules.l2
    u = Fraction(left_h + rules.l2, s)
    t = abs(left_g - g * u)
    t_error = 2 + Fraction(abs(g), 2**26)
    d = u * (1 - u)
    rest = Fraction(g * g * rules.l2, h + rules.l2)
    assert (t * t / d - rest) / s == gain(rules, total, left)
    least = max(0, t - t_error) ** 2 / (d + Fraction(1, 2**23))
    return (least - rest) / s, ((t + t_error) ** 2 / d - rest) / s


def random_node(draw, rules):
    """Make a node of eight rows, whose sizes are anything up to all that there is room for."""

    def parts(most):
        whole = draw.choice([most, most, most >> draw.randrange(24)])
        sizes = [draw.randrange(1, 2 ** draw.choice([1, 10, 20, 20])) for _ in range(8)]
        return [whole * size // sum(sizes) for size in sizes]

    signs = draw.choice([[1], [-1], [1, -1], [1, -1]])
    gradients = [size * draw.choice(signs) for size in parts(ROOM)]
    rows = np.array([gradients, parts(ROOM - 2 * rules.l2)], object).T
    sides = np.array([[draw.randrange(2) for _ in rows] for _ in range(CANDIDATES)], object)
    return rows.sum(axis=0), sides @ rows


@pytest.mark.parametrize(
    "rules",
    [
        Rules(l2=1, min_child_weight=1, min_gain=1),
        Rules(l2=2**14, min_child_weight=2**14, min_gain=2**10),
        Rules(l2=2**28, min_child_weight=2**25, min_gain=2**29),
        Rules(l2=2**29 - 2**10, min_child_weight=1, min_gain=1),
    ],
    ids=["least", "usual", "large", "all penalty"],
)
def test_the_winner_is_the_best_up_to_the_stated_rounding(pair, rules):
    draw = random.Random(rules.l2)
    totals, lefts = zip(*(random_node(draw, rules) for _ in range(120)), strict=True)
    winners = search(pair, rules, totals, lefts)
    for total, candidates, winner in zip(totals, lefts, winners, strict=True):
        ranges = {
            number: gain_range(rules, total, left)
            for number, left in enumerate(candidates)
            if gain(rules, total, left) is not None
        }
        ranges[None] = rules.min_gain, rules.min_gain
        assert winner in ranges
        # The squares are shortened, and the part that no split has to beat is rounded too.
        g, h = total
        s = h + 2 * rules.l2
        slack = Fraction(g * g, 2**25 * s) + Fraction(4 * abs(g) + 16, s)
        best = max(least for least, _ in ranges.values())
        assert ranges[winner][1] >= best * (1 - Fraction(1, 2**16)) - slack
    assert 10 < winners.count(None) < 115 or rules.l2 == 1


def one_candidate(left, number):
    """Return a node's candidates, of which all but one send no row left."""
    return [left if place == number else (0, 0) for place in range(CANDIDATES)]


def test_every_candidate_can_win(pair):
    lefts = [one_candidate((5000, 1000), number) for number in range(CANDIDATES)]
    rules = Rules(l2=1, min_child_weight=1, min_gain=1)
    assert search(pair, rules, [(0, 2000)] * CANDIDATES, lefts) == list(range(CANDIDATES))


def test_a_child_may_have_exactly_the_least_weight_and_no_less(pair):
    lefts = [one_candidate((9000, weight), 7) for weight in (999, 1000, 4000, 4001)]
    rules = Rules(l2=1, min_child_weight=1000, min_gain=1)
    assert search(pair, rules, [(0, 5000)] * 4, lefts) == [None, 7, 7, None]


def test_nothing_is_split_under_the_greatest_least_weight(pair):
    rules = Rules(l2=1, min_child_weight=2**30, min_gain=1)
    lefts = [one_candidate((2**29, weight), 1) for weight in (0, 2**29, ROOM - 2)]
    assert search(pair, rules, [(0, ROOM - 2)] * 3, lefts) == [None] * 3


def test_a_split_has_to_pass_the_least_gain(pair):
    total = (3 * 10**6, 10**7)
    left = (-(10**6), 4 * 10**6)
    exact = gain(Rules(l2=10**5), total, left)
    for factor, winner in (0.9999, 4), (1.0001, None):
        rules = Rules(l2=10**5, min_child_weight=1, min_gain=round(factor * exact))
        assert search(pair, rules, [total], [one_candidate(left, 4)]) == [winner]


def test_an_empty_node_and_one_without_gradients_stay_whole(pair):
    rules = Rules(l2=1, min_child_weight=1, min_gain=1)
    lefts = [[(0, 0)] * CANDIDATES, [(0, 1 + 50 * place) for place in range(CANDIDATES)]]
    assert search(pair, rules, [(0, 0), (0, 1000)] * 20, lefts * 20) == [None] * 40


@pytest.mark.parametrize("first_of_column", [3, 9], ids=["guest", "host"])
def test_missing_values_take_their_other_side_only_where_a_node_has_enough(pair, first_of_column):
    usual = first_of_column + 1
    other = first_of_column + 2
    nodes = []
    for missing_weight in (0, 99, 100):
        candidates = one_candidate((9000, 2000), other)
        candidates[usual] = (5000, 2000)
        candidates[first_of_column] = (0, 5000 - missing_weight)
        nodes.append(candidates)
    rules = Rules(l2=1, min_child_weight=100, min_gain=1)
    assert search(pair, rules, [(0, 5000)] * 3, nodes, [other]) == [usual, usual, other]


@pytest.mark.parametrize(
    "rules",
    [
        Rules(l2=1, leaf_factor=2**32 - 1, max_leaf=2**28 - 1),
        Rules(l2=1, leaf_factor=1, max_leaf=1),
        Rules(l2=2**14, leaf_factor=78_643, max_leaf=55_050),
        Rules(l2=2**28, leaf_factor=2**18, max_leaf=1000 * 2**18),
    ],
)
def test_a_leaf_is_the_clipped_quotient_of_its_sums(pair, rules):
    draw = random.Random(0)
    most_hessian = ROOM - 2 * rules.l2
    totals = [(g, h) for g in (0, 1, -1, ROOM, -ROOM) for h in (0, 1, most_hessian)]
    for _ in range(150):
        gradient = draw.randint(-ROOM, ROOM) >> draw.randrange(30)
        totals.append((gradient, draw.randint(0, most_hessian) >> draw.randrange(30)))
    halves = pair.run(leaf_values, (rules, Rules()), share(as_pairs(totals), 64))
    assert max(half.max() for half in halves) < 2**SCORE_WIDTH
    for leaf, (g, h) in zip(signed(halves, SCORE_WIDTH), totals, strict=True):
        exact = Fraction(-g * rules.leaf_factor, h + rules.l2)
        exact = max(-rules.max_leaf, min(rules.max_leaf, exact))
        assert abs(leaf - exact) <= 2 + abs(exact) / 2**26, (g, h)
