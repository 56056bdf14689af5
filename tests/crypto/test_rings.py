import math
import random
import shutil

import gmpy2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetero_crypto import backends
from hetero_crypto.numbers import byte_length, from_rows, to_rows
from hetero_crypto.powers import Power, fixed_base
from hetero_crypto.ring import load_numbers, multiply_lists

HAS_KERNEL = backends.available() != ["gmp"]
LANES = backends.available()[:-1] + ["emulated"] * HAS_KERNEL
every_backend = pytest.mark.parametrize("name", [*LANES, "gmp"])


@st.composite
def rings(draw):
    # 1449 and 2890 bits are the longest roots of AVX2's two wider limb sizes.
    bits = draw(st.sampled_from([17, 256, 1024, 1026, 1032, 1449, 1450, 2048, 2890, 2891, 4096]))
    noise = random.Random(draw(st.integers(0, 99)))
    root = draw(st.sampled_from([2**bits - 1, 2 ** (bits - 1) + 1, noise.getrandbits(bits) | 1]))
    edges = [0, 1, root - 1, root, root + 1, root**2 - 1, root**2 - root]
    return root, edges + [noise.randrange(root**2) for _ in range(5)]


places = st.integers(0, 11)


@every_backend
@given(rings(), st.lists(st.lists(places, max_size=6), max_size=20))
def test_products_of_lists_equal_pythons(name, case, lists):
    root, numbers = case
    ring = backends.make_ring(root, name)
    index = np.array([i for own in lists for i in own], np.int64)
    offsets = np.cumsum([0, *map(len, lists)])
    found = ring.store(ring.products(load_numbers(ring, numbers), index, offsets))
    assert from_rows(found) == [math.prod(numbers[i] for i in own) % root**2 for own in lists]


@every_backend
@given(rings(), st.lists(st.tuples(places, places, places), min_size=1, max_size=10), st.data())
def test_chains_equal_pythons(name, case, rows, data):
    root, numbers = case
    ring = backends.make_ring(root, name)
    squarings = data.draw(st.lists(st.integers(0, 4), min_size=3, max_size=3))
    found = ring.store(
        ring.chains(load_numbers(ring, numbers), np.array(rows), np.array(squarings))
    )
    for row, result in zip(rows, from_rows(found), strict=True):
        x = 1
        for place, count in zip(row, squarings, strict=True):
            x = pow(x * numbers[place], 2**count, root**2)
        assert result == x


@every_backend
@given(rings(), st.sampled_from([4, 8, 120, 124, 300]), st.integers(0, 99))
def test_lookups_equal_pythons(name, case, steps, seed):
    root, numbers = case
    ring, units = backends.make_ring(root, name), [x for x in numbers if math.gcd(x, root) == 1]
    inverses = [int(gmpy2.invert(x, root**2)) for x in units]
    table = ring.tabulate(load_numbers(ring, units), load_numbers(ring, inverses))
    index = np.random.default_rng(seed).integers(len(units), size=(3, steps))
    index[0] = index[0, 0]
    for row, found in zip(index, from_rows(ring.store(ring.lookups(table, index))), strict=True):
        powers = map(gmpy2.powmod, units, np.bincount(row).tolist(), [root**2] * len(units))
        assert found == math.prod(powers) % root**2


@every_backend
@given(rings(), st.lists(places, min_size=1, max_size=4))
def test_the_largest_loaded_sums_still_multiply(name, case, chosen):
    root, numbers = case
    ring, size = backends.make_ring(root, name), byte_length(root)
    weights = [numbers[place] for place in chosen]
    loaded = ring.load(np.full((1, len(weights), size), 255, np.uint8), weights)
    expected = (256**size - 1) * sum(weights)
    assert from_rows(ring.store(loaded)) == [expected % root**2]
    for squarings, index in (([1], [[0]]), ([0, 0], [[0, 0]])):
        squared = ring.chains(loaded, np.array(index), np.array(squarings))
        assert from_rows(ring.store(squared)) == [expected**2 % root**2]


@every_backend
def test_powers_and_long_lists_equal_pythons(name):
    draw = random.Random(1)
    root = draw.getrandbits(256) | 1 << 255 | 1
    ring, modulus = backends.make_ring(root, name), root**2
    bases = [draw.randrange(modulus) for _ in range(9)]
    loaded = load_numbers(ring, bases)
    exponents = [1, 2, 63, 64, 2**255, 2**256 - 1, draw.getrandbits(256)]
    for exponent in exponents:
        found = from_rows(ring.store(Power(ring, exponent)(loaded)))
        assert found == [pow(base, exponent, modulus) for base in bases]
    unit = next(base for base in bases if math.gcd(base, root) == 1)
    for uses in (1, 5000):
        powers = fixed_base(ring, unit, uses)
        shift = sum(1 << bit + powers.window - 1 for bit in range(0, 256, powers.window))
        found = from_rows(ring.store(powers(to_rows([0, *exponents], 32))))
        assert shift % 2 == 0
        assert found == [pow(unit, e - shift, modulus) for e in [0, *exponents]]
    found = multiply_lists(
        ring, loaded, np.repeat([0, 1, 2], [700, 128, 1]), np.array([0, 700, 0, 128, 1, 0])
    )
    expected = [1, pow(bases[0], 700, modulus), 1, pow(bases[1], 128, modulus), bases[2], 1]
    assert from_rows(ring.store(found)) == expected


@pytest.mark.parametrize("name", LANES)
def test_the_kernel_refuses_what_would_leave_its_arrays(name):
    ring = backends.make_ring(2**255 - 19, name)
    source, ints = load_numbers(ring, [1, 2]), lambda *values: np.array(values, np.int64)
    for call in (
        lambda: ring.products(source, ints(2), ints(0, 1)),
        lambda: ring.products(source, ints(-1), ints(0, 1)),
        lambda: ring.products(source, ints(0), ints(0, 2)),
        lambda: ring.products(source, ints(0), ints(-1, 1)),
        lambda: ring.products(source, ints(0), ints(0, 9, 1)),
        lambda: ring.products(source[:, 1:].copy(), ints(0), ints(0, 1)),
        lambda: ring.chains(source, ints([0, 2**40]), ints(0, 0)),
        lambda: ring.chains(source, ints([0]), ints(0, 0)),
        lambda: ring.chains(source, ints([]), ints()),
        lambda: ring.lookups(source, ints([0, 0, 0, 2])),
        lambda: ring.lookups(source, ints([0, 0, 0])),
        lambda: ring.kernel.lookups(source, ints([0] * 124), source[:1]),
        lambda: ring.load(np.zeros((1, 5, 32), np.uint8), [1] * 5),
        lambda: ring.load(np.zeros((1, 1, 64), np.uint8), [1]),
        lambda: backends.make_ring(2**4096 + 1, name),
    ):
        with pytest.raises(ValueError):
            call()


@pytest.mark.parametrize("name", LANES)
def test_a_kernel_that_computes_wrongly_is_refused(name, monkeypatch):
    from hetero_crypto.lane_ring import LaneRing

    backends.self_check.__wrapped__(name)
    right = LaneRing.products
    monkeypatch.setattr(LaneRing, "products", lambda *args: right(*args) ^ np.uint64(1))
    with pytest.raises(backends.BackendError, match="disagrees with gmpy2"):
        backends.self_check.__wrapped__(name)


def test_an_unknown_backend_is_refused_by_name(monkeypatch):
    monkeypatch.setenv(backends.SETTING, "quantum")
    with pytest.raises(backends.BackendError, match=r"'quantum'.*gmp"):
        backends.chosen()


def test_the_kernel_was_built_where_it_can_be():
    from numpy._core._multiarray_umath import __cpu_features__

    if not (shutil.which("c++") and __cpu_features__.get("AVX2")):
        pytest.skip("needs a C++ compiler and AVX2")
    assert "avx2" in backends.available()


@pytest.mark.parametrize("name", LANES)
@pytest.mark.parametrize("bits", [1024, 1449, 2048, 2890, 4096])
def test_limbs_that_drive_a_column_to_its_extremes_multiply_exactly(name, bits):
    root = 2**bits - 1
    ring = backends.make_ring(root, name)
    low = (1 << ring.limbs // 2 * ring._bits) - 1
    halves = [low, root - 1 - low, root - 1]  # differences of limbs: largest, least and none
    raw = [a + b * root for a in halves for b in halves]
    source = np.array([ring._pair(number) for number in raw], np.uint64)
    pairs = np.array([(i, j) for i in range(9) for j in range(9)])
    unit = pow(ring._radix, -2, root**2)
    found = from_rows(ring.store(ring.chains(source, pairs, np.array([0, 0]))))
    assert found == [raw[i] * raw[j] * unit % root**2 for i, j in pairs]
    found = from_rows(ring.store(ring.chains(source, np.arange(9)[:, None], np.array([1]))))
    assert found == [number**2 * unit % root**2 for number in raw]
