"""The transfer kernel gives NumPy's bytes, and refuses arrays that do not fit."""

import numpy as np
import pytest

from hetero_crypto.secret_sharing import backends
from hetero_crypto.secret_sharing.pads import Batch

NUMPY = backends.available()["numpy"]


@pytest.fixture(params=["vaes512", "vaes256", "aesni"])
def kernel(request):
    if request.param not in backends.available():
        pytest.skip("this machine cannot run it")
    return backends.available()[request.param]


@pytest.fixture
def draw():
    return np.random.default_rng(0)


def words(draw, *shape):
    return draw.integers(0, 2**64, shape, np.uint64)


def batch(draw, count):
    return Batch(words(draw, count, 2), words(draw, 2), 2**32 - 7, draw.bytes(16))


def assert_same(kernel, compute):
    for ours, expected in zip(compute(kernel), compute(NUMPY), strict=True):
        np.testing.assert_array_equal(ours, expected, strict=True)


def test_the_streams_give_numpys_keys_from_one_call_to_the_next(kernel, draw):
    seeds = draw.integers(0, 256, (32, 16, 16), np.uint8)
    delta = words(draw, 2)

    def compute(backend):
        choosing, offering = backend.streams(seeds), backend.streams(seeds[::-1].copy())
        for count in (2048, 17 * 2048, 4096):
            choices, keys = np.empty(count, bool), np.empty((2, count, 2), np.uint64)
            correction = choosing.choose(choices, keys[0])
            offering.offer(delta, correction, keys[1])
            yield from (choices, keys, correction)

    assert_same(kernel, compute)


@pytest.mark.parametrize(("terms", "width"), [(1, 1), (1, 48), (1, 64), (9, 17), (64, 64)])
@pytest.mark.parametrize(("rows", "length"), [(0, 1), (3, 0), (300, 1), (41, 2), (90, 5), (2, 601)])
def test_products_are_numpys(kernel, draw, rows, length, terms, width):
    transfers = batch(draw, rows * terms)
    values, top_values = words(draw, 2, length, rows).swapaxes(1, 2)
    bits = draw.random(rows * terms) < 0.5

    def compute(backend):
        masked = backend.pads.mask_values(transfers, values, top_values, terms, width)
        total = backend.pads.sum_pads(transfers, bits, terms, length)
        backend.pads.add_masked(masked, bits, terms, width, total)
        return masked, total, backend.pads.pad_bits(transfers, rows % 2 == 1, width)

    assert_same(kernel, compute)


@pytest.mark.parametrize("rows", [0, 1, 275])
@pytest.mark.parametrize(
    ("index_bits", "entry_bits"),
    [(1, 8), (1, 24), (1, 40), (3, 1), (4, 2), (6, 4), (3, 56), (6, 32), (6, 48), (7, 64)],
)
def test_tables_are_numpys(kernel, draw, rows, index_bits, entry_bits):
    transfers = batch(draw, rows * index_bits)
    plain = draw.integers(0, 256, (rows, (entry_bits << index_bits) // 8), np.uint8)
    flips = draw.random(rows * index_bits) < 0.5
    indices, tables = words(draw, rows), words(draw, rows, 1 << index_bits)

    def compute(backend):
        sealed = plain.copy()
        backend.pads.seal_tables(transfers, flips, index_bits, sealed)
        entries = backend.pads.open_entries(transfers, indices, index_bits, plain)
        return sealed, entries, backend.pads.pack_tables(tables, indices, max(1, entry_bits - 3))

    assert_same(kernel, compute)


def test_arrays_that_do_not_fit_are_refused(kernel, draw):
    pads, four, bits, values = kernel.pads, batch(draw, 4), np.zeros(4, bool), words(draw, 4, 1)
    tables = np.zeros((4, 4), np.uint8)
    streams = kernel.streams(np.zeros((32, 16, 16), np.uint8))
    for call in [
        lambda: streams.choose(bits, words(draw, 4, 2)),
        lambda: streams.offer(words(draw, 2), tables.ravel(), words(draw, 2048, 2)),
        lambda: pads.mask_values(four, values, values[:3], 1, 8),
        lambda: pads.mask_values(four, values, values, 2, 8),
        lambda: pads.mask_values(four, values, values, 1, 65),
        lambda: pads.sum_pads(four, bits[:3], 1, 1),
        lambda: pads.add_masked(tables.ravel(), bits, 1, 64, values),
        lambda: pads.pad_bits(four, False, 65),
        lambda: pads.pack_tables(values, values[:3, 0], 8),
        lambda: pads.seal_tables(four, bits, 2, tables),
        lambda: pads.seal_tables(four, bits, 1, np.zeros((4, 3), np.uint8)),
        lambda: pads.open_entries(four, values[:3, 0], 1, tables),
    ]:
        with pytest.raises(ValueError, match=r"wrong|whole steps"):
            call()
    with pytest.raises(TypeError):  # a copy would be sealed, and the tables sent in the clear
        pads.seal_tables(four, bits, 1, tables[:, ::2])
