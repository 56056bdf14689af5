import collections
import math
import types

import numpy as np
import phe
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetero_crypto import slots
from hetero_crypto.encryption import Encryptor, draw_base, draw_exponents, mask_table
from hetero_crypto.numbers import Malformed, from_rows, to_rows, uniform
from hetero_crypto.paillier import Packer, PrivateKey, PublicKey
from hetero_crypto.ring import multiply_lists

BITS = 40


def oracle(key):
    return phe.PaillierPrivateKey(phe.PaillierPublicKey(key.public.n), *key.primes)


def plaintext(values, n):
    return sum(int(value) << BITS * j for j, value in enumerate(values)) % n


def encryptor_for(key):
    base = draw_base(key)
    return Encryptor(key, [mask_table(key, base, prime, 10) for prime in (0, 1)])


def encrypt(key, values):
    encryptor = encryptor_for(key)
    return encryptor.encrypt(encryptor.masks(len(values)), values, BITS)


@pytest.mark.parametrize("bits", [2048, 3072, 4096])
def test_phe_decrypts_our_ciphertexts_and_packed_sums(backend, bits):
    key = PrivateKey(bits)
    n, theirs = key.public.n, oracle(key)
    assert n.bit_length() == bits
    values = np.random.default_rng(0).integers(-(2**36), 2**36, (9, 2))
    ciphertexts = encrypt(key, values)
    assert [theirs.raw_decrypt(c) for c in from_rows(ciphertexts)] == [
        plaintext(v, n) for v in values
    ]

    packer = Packer(key.public, 2 * BITS)
    per = packer.per_ciphertext
    lists = np.random.default_rng(1).integers(9, size=(per + 2, 3))
    sums = multiply_lists(
        key.public.ring, key.public.load(ciphertexts), lists.ravel(), np.full(per + 2, 3)
    )
    packed, expected = packer.pack(sums), values[lists].sum(axis=1)
    assert [theirs.raw_decrypt(c) for c in from_rows(packed)] == [
        plaintext(part.ravel(), n) for part in (expected[:per], expected[per:])
    ]
    assert np.array_equal(key.decrypt(packed, 2 * per, BITS).reshape(-1, 2)[: per + 2], expected)


def test_we_decrypt_phes_ciphertexts(backend):
    key = PrivateKey(2048)
    ciphertext = oracle(key).public_key.raw_encrypt(plaintext([-5, 7], key.public.n))
    assert key.decrypt(to_rows([ciphertext], 512), 2, BITS).tolist() == [[-5, 7]]


def test_equal_plaintexts_and_equal_sums_never_give_equal_ciphertexts():
    key = PrivateKey(512)
    zeros = encrypt(key, np.zeros((50, 2), np.int64))
    assert len(set(from_rows(zeros))) == 50
    packer = Packer(key.public, 2 * BITS)
    empty_bins = multiply_lists(
        key.public.ring, key.public.load(zeros), np.zeros(0, int), np.zeros(60, int)
    )
    packed = from_rows(packer.pack(empty_bins)) + from_rows(packer.pack(empty_bins))
    assert len(set(packed) - {1}) == 20


def test_randomness_cannot_be_used_twice():
    encryptor = encryptor_for(PrivateKey(512))
    masks = encryptor.masks(1)
    encryptor.encrypt(masks, np.array([[1, 2]]), BITS)
    with pytest.raises(RuntimeError, match="has been used"):
        encryptor.encrypt(masks, np.array([[3, 4]]), BITS)


def test_exponents_are_uniform_modulo_lambda():
    toy = types.SimpleNamespace(primes=(7, 11))
    counts = collections.Counter(zip(*map(from_rows, draw_exponents(toy, 30_000)), strict=True))
    assert set(counts) == {(x % 6, x % 10) for x in range(30)}
    assert 780 < min(counts.values()) <= max(counts.values()) < 1220  # seven standard deviations
    key = PrivateKey(2048)
    assert math.gcd(key.primes[0] - 1, key.primes[1] - 1) == 2
    for prime, drawn in zip(key.primes, draw_exponents(key, 500), strict=True):
        assert 0.9 * prime < max(from_rows(drawn)) < prime - 1


@pytest.mark.parametrize("bound", [256, 257, 0x10000, 0x0100FF])
def test_uniform_numbers_stay_under_their_bound(bound):
    assert 0.9 * bound < max(from_rows(uniform(bound, 5000))) < bound


def test_ciphertexts_outside_the_group_are_refused():
    key = PrivateKey(512)
    n = key.public.n
    for bad in (0, n**2, n**2 + 1, 2**1024 - 1, key.primes[0], 3 * key.primes[1], n):
        rows = to_rows([1, bad, n**2 - 1], 128)
        with pytest.raises(Malformed):
            key.public.load(rows)
        with pytest.raises(Malformed):
            key.decrypt(rows, 2, BITS)


@pytest.mark.parametrize("n", [0, 15, 2**2047, 2**2046 + 1, 2**8191 + 1])
def test_a_key_of_the_wrong_form_is_refused(n):
    with pytest.raises(Malformed):
        PublicKey(n)


@given(st.integers(25, 54), st.sampled_from([512, 2048, 4096]), st.data())
def test_a_full_plaintext_of_extreme_slots_never_overflows(bits, key_bits, data):
    count, half, n = slots.capacity(key_bits, bits), 2 ** (bits - 1), 2 ** (key_bits - 1) + 1
    extreme = st.sampled_from([-half, half - 1, 0, -1]) | st.integers(-half, half - 1)
    values = data.draw(st.lists(extreme, min_size=count, max_size=count))
    [biased] = from_rows(slots.encode(np.array([values]), bits))
    number = biased - slots.bias(count, bits)
    assert number == sum(value << bits * j for j, value in enumerate(values))
    assert slots.decode([number % n], n, count, bits).tolist() == [values]


def test_what_does_not_fit_its_slots_is_refused():
    with pytest.raises(OverflowError):
        slots.encode(np.array([[2**39]]), 40)
    with pytest.raises(Malformed):
        slots.decode([2**79], 2**512 + 1, 2, 40)
