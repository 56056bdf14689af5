"""The steps that work on each row's shared scores, against the same steps in the clear."""

import random

import numpy as np
import pytest
from scipy.special import logsumexp
from sharing_pair import Pair, share, signed, within

from hetero_boost.params import MAX_ROUNDS
from hetero_boost.protocols.sealed import curves, gradients, loss, softmax
from hetero_boost.protocols.sealed.fixed_point import (
    MAX_LABEL,
    MAX_LEAF,
    SCORE_FRACTION_BITS,
    SCORE_WIDTH,
    as_words,
    decode_scores,
    encode_scores,
)
from hetero_boost.protocols.sealed.walk import SealedForest, row_batches
from hetero_boost.sealed_trees import SealedTree

UNIT = 2**SCORE_FRACTION_BITS
GRIDS = [curves.GRIDS[name] for name in ("binary", "poisson", "huber")]


@pytest.fixture(scope="module")
def pair():
    return Pair()


def largest_margin(rounds):
    """Return the size of the largest margin that so many rounds can give."""
    return (rounds * MAX_LEAF + MAX_LABEL) * UNIT


def uniform_shares(units):
    """Return shares of scores whose low bits are uniform, as they are in a job."""
    first = np.random.default_rng(0).integers(2**64, size=units.shape, dtype=np.uint64)
    return first, encode_scores(units) - first


def test_scores_survive_encoding_whatever_lies_above_their_width():
    scores = within(largest_margin(MAX_ROUNDS), 200).astype(float) / UNIT
    first, second = share(encode_scores(scores).astype(object), SCORE_WIDTH)
    assert np.array_equal(decode_scores(first + second), scores)


@pytest.mark.parametrize("rounds", [0, MAX_ROUNDS])
@pytest.mark.parametrize("grid", GRIDS)
def test_a_margin_goes_to_a_point_next_to_it_or_to_the_end_of_the_grid(pair, grid, rounds):
    step = 2**grid.shift
    half = grid.points // 2
    on_points = np.arange(-half - 2, half + 2).astype(object) * step
    near = within((half + 3) * step, 200)
    margins = np.concatenate([on_points, near, within(largest_margin(rounds) + 1, 200)])
    points = pair.run(
        lambda t, x: curves.nearby_points(t, grid, x, rounds, SCORE_WIDTH),
        share(margins, SCORE_WIDTH),
    )
    below = np.clip(margins // step + half, 0, grid.points - 1)
    above = np.clip(-(-margins // step) + half, 0, grid.points - 1)
    points = signed(points, SCORE_WIDTH)
    assert ((points == below) | (points == above)).all()


@pytest.mark.parametrize("grid", GRIDS)
def test_a_table_gives_each_row_its_own_gradient_and_hessian(pair, grid):
    rows = 2 * grid.points + 30
    limit = 2 ** (grid.field_bits - 2)
    draw = np.random.default_rng(0)
    highs = draw.choice([1 - limit, limit - 1, 0, -1, 777], (rows, grid.points))
    lows = draw.choice([0, 1, limit - 1, 555], (rows, grid.points))
    points = np.arange(rows) % grid.points
    margins = (points - grid.points // 2) * 2**grid.shift
    pairs = pair.run(
        lambda t, x, listed: gradients.by_table(t, grid, x, 3, listed),
        share(margins, SCORE_WIDTH),
        (lambda some: (highs[some], lows[some]), None),
    )
    expected = (highs * 2**32 + lows)[np.arange(rows), points]
    assert (signed(pairs, 64) == expected).all()


@pytest.mark.parametrize("rounds", [0, MAX_ROUNDS])
def test_a_squared_gradient_is_the_clipped_error_times_the_weight(pair, rounds):
    rows = 600
    draw = random.Random(0)
    scale = 2 ** gradients.squared_shift(rows)
    errors = np.concatenate([within(largest_margin(rounds) + 1, 300), within(40 * UNIT, 300)])
    limits = [UNIT * draw.choice([16, 21, gradients.MAX_ERROR_LIMIT]) for _ in errors]
    weights = []
    for limit in limits:
        most = min(2**gradients.WEIGHT_BITS - 1, (2**30 - 2) * scale // limit)
        weights.append(draw.choice([0, 1, most, draw.randrange(most)]))
    hessians = abs(within(2**30, rows))
    terms = gradients.SquaredTerms(*map(as_words, (weights, hessians, limits)))
    pairs = pair.run(
        lambda t, x, own: gradients.of_squared_loss(t, x, rounds, own),
        share(errors, SCORE_WIDTH),
        (terms, None),
    )
    pairs = signed(pairs, 64)
    assert (pairs % 2**32 == hessians).all()
    for found, error, limit, weight in zip(pairs >> 32, errors, limits, weights, strict=True):
        allowed = [max(-limit, min(limit, error))]
        if limit - abs(error) < UNIT:
            allowed.append(limit if error > 0 else -limit)
        assert any(abs(found * scale - value * weight) < scale for value in allowed)


def exact_log_odds(scores):
    others = [np.delete(scores, number, axis=1) for number in range(scores.shape[1])]
    return scores - np.column_stack([logsumexp(some, axis=1) for some in others])


@pytest.mark.parametrize("classes", [2, 3, 4, 5, 7])
def test_log_odds_are_near_the_exact_ones_and_right_on_average(pair, classes):
    draw = np.random.default_rng(classes)
    scores = draw.normal(size=(600, classes)) * draw.choice([0, 0.3, 3, 20], (600, 1))
    scores[:50] = draw.choice([-1, 0, 1], (50, classes)) * MAX_LEAF * MAX_ROUNDS
    first, second = pair.run(
        lambda t, x: softmax.log_odds(t, x, MAX_ROUNDS), uniform_shares(scores)
    )
    errors = decode_scores(first + second) - exact_log_odds(scores)
    joins = 2 * np.ceil(np.log2(classes)) - 2
    assert np.abs(errors).max() <= 1e-5 + joins / 8  # half of the table's step for each join
    assert abs(errors.mean()) < 0.01


@pytest.mark.parametrize("spread", [0, 0.05, 1, 300])
def test_the_squared_loss_is_opened_to_the_guest_alone(pair, spread):
    errors = np.random.default_rng(0).normal(size=1000) * spread
    guests, hosts = pair.run(lambda t, x: loss.of_squared_loss(t, x, 5), uniform_shares(errors))
    assert hosts is None
    assert guests == pytest.approx(np.mean(errors**2), rel=1e-3, abs=5e-5)


def test_the_opened_loss_does_not_depend_on_how_it_was_shared(pair):
    errors = np.zeros(1024)
    errors[0] = 20 / 256  # so the sum is 0.39 of the step to which it is rounded
    opened = [
        pair.run(lambda t, x: loss.of_squared_loss(t, x, 5), uniform_shares(errors))[0]
        for _ in range(20)
    ]
    assert set(opened) == {0}


def test_a_huge_error_is_clipped_in_the_squared_loss(pair):
    errors = np.resize([-1.0, 1.0], 200) * MAX_LEAF * MAX_ROUNDS
    opened, _ = pair.run(
        lambda t, x: loss.of_squared_loss(t, x, MAX_ROUNDS), uniform_shares(errors)
    )
    assert opened == 2048**2


@pytest.mark.parametrize("grid", GRIDS)
def test_a_loss_that_is_a_line_is_followed_exactly_and_beyond_the_grid(pair, grid):
    draw = np.random.default_rng(0)
    margins = draw.uniform(-30, 30, (300, 2))
    slopes = draw.integers(-50, 50, margins.shape)  # over one step
    steps = np.arange(grid.points) - grid.points // 2

    def line(of_class):
        repeated = np.repeat(of_class[:, None], grid.points, axis=1)
        return lambda rows: (50_000 + repeated[rows] * steps, repeated[rows])

    guests, hosts = pair.run(
        lambda t, x, listed: loss.by_table(t, grid, x, 5, listed),
        uniform_shares(margins),
        ([line(of_class) for of_class in slopes.T], [None, None]),
    )
    exact = (50_000 + slopes * margins * 2**grid.step_bits).sum(axis=1).mean()
    assert hosts is None
    assert guests == pytest.approx(exact / 2**loss.CURVE_FRACTION_BITS, abs=1e-4)


@pytest.mark.parametrize("rows", [100, 20_000, 39_999, 40_000, 10**6 + 1])
@pytest.mark.parametrize("least", [1, 100, 30_000])
def test_the_training_loss_is_over_at_least_the_policys_rows(rows, least):
    measured = range(rows)[loss.measured_training_rows(rows, least)]
    assert len(measured) >= min(rows, least)


def random_nodes(draw, owners):
    nodes = ""
    width = 1
    for _ in range(draw.randrange(5)):
        level = "".join(draw.choice(owners + owners + ".") for _ in range(width))
        nodes += level
        width = 2 * (width - level.count("."))
    return nodes + "." * width


def leaf_reached(nodes, goes_left):
    """Follow one row from the root. `goes_left` has its side at each split, in order."""
    node = 0
    while nodes[node] != ".":
        split = node - nodes[:node].count(".")
        node = 2 * split + (1 if goes_left[split] else 2)
    return nodes[:node].count(".")


@pytest.mark.parametrize(("owners", "classes"), [("gh", 1), ("gh", 3), ("g", 2), ("h", 1), ("", 2)])
def test_a_walk_adds_up_the_leaves_that_each_row_reaches(pair, owners, classes):
    rows = 37
    draw = random.Random(classes)
    expected = np.zeros((rows, classes), object)
    halves = [], []
    own_sides = {"g": [], "h": []}
    for number in range(4 * classes):
        nodes = random_nodes(draw, owners)
        leaves = within(MAX_LEAF * UNIT + 1, nodes.count("."), number)
        for trees, words in zip(halves, share(leaves, SCORE_WIDTH), strict=True):
            trees.append(SealedTree(nodes=nodes, leaves=(words % 2**SCORE_WIDTH).tolist()))
        marks = nodes.replace(".", "")
        sides = np.random.default_rng(number).random((len(marks), rows)) < 0.5
        for mark, at_split in zip(marks, sides, strict=True):
            own_sides[mark].append(at_split)
        expected[:, number % classes] += leaves[[leaf_reached(nodes, row) for row in sides.T]]

    def walk(transfers, trees, sides):
        forest = SealedForest(trees, classes, is_guest=transfers.link.is_first)
        sides = np.array(sides, bool).reshape(forest.own_splits, rows)
        return forest.score(transfers, rows, lambda some: sides[:, some])

    assert (signed(pair.run(walk, halves, own_sides.values()), SCORE_WIDTH) == expected).all()


@pytest.mark.parametrize(("cells", "rows"), [(1, 0), (1, 5), (2**18, 9), (2**30, 3)])
def test_batches_take_each_row_once(cells, rows):
    taken = [row for batch in row_batches(cells, rows) for row in range(batch.start, batch.stop)]
    assert taken == list(range(rows))
