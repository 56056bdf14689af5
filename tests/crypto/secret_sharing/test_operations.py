"""Each operation on shares against Python integers, at the edges of its range too."""

import numpy as np
import pytest
from sharing_pair import Pair, share, signed, within

from hetero_crypto.secret_sharing import arithmetic, backends, comparison, pads, tables
from hetero_crypto.secret_sharing.link import swap_words


@pytest.fixture(scope="module", params=[False, True], ids=["fastest", "beside numpy"])
def pair(request):
    order = [
        backends.chosen(),
        backends.available()["numpy"] if request.param else backends.chosen(),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backends, "chosen", order.pop)
        return Pair()


def wrapped(integers, width):
    half = 2 ** (width - 1)
    return (integers + half) % 2**width - half


def share_bits(bits, seed=0):
    mask = np.random.default_rng(seed).random(bits.shape) < 0.5
    return mask, bits ^ mask


@pytest.mark.parametrize("width", [2, 8, 13, 64])
def test_nothing_above_a_words_width_is_sent(pair, width):
    shares = share(within(2 ** (width - 1), 50), width)
    received = pair.run(lambda t, x: swap_words(t.link, x, width, 50), shares)
    for words, sent in zip(received, shares[::-1], strict=True):
        assert (words == sent.astype(object) % 2**width).all()


@pytest.mark.parametrize("width", [3, 24, 46, 64])
def test_select_keeps_a_row_or_gives_zeros(pair, width):
    secrets = within(2 ** (width - 1), 600).reshape(200, 3)
    bits = np.arange(200) % 3 == 0
    shares = pair.run(arithmetic.select, share_bits(bits), share(secrets, width), [width] * 2)
    assert (signed(shares, width) == secrets * bits[:, None]).all()


@pytest.mark.parametrize(
    ("width", "shift", "new_width"),
    [
        (2, 0, 64),
        (24, 0, 46),
        (46, 0, 64),
        (64, 0, 64),
        (64, 18, 46),
        (64, 38, 64),
        (64, 62, 9),
        (20, 1, 20),
    ],
)
def test_rescaling_is_less_than_one_off_and_exact_for_whole_quotients(
    pair, width, shift, new_width
):
    secrets = within(2 ** (width - 2), 2000)
    secrets[::4] = within(2 ** (width - 2 - shift), 500) << shift
    shares = pair.run(
        lambda t, x: arithmetic.rescale(t, x, width, shift, new_width), share(secrets, width)
    )
    assert (abs((signed(shares, new_width) << shift) - secrets) < 2**shift).all()


def test_rescaling_is_right_on_average(pair):
    first = np.random.default_rng(0).integers(0, 2**64, 20_000, np.uint64)
    shares = pair.run(
        lambda t, x: arithmetic.rescale(t, x, 32, 2, 64), (first, np.uint64(5) - first)
    )
    assert signed(shares, 64).mean() == pytest.approx(1.25, abs=0.015)


@pytest.mark.parametrize(
    ("factor_width", "width"), [(2, 2), (3, 64), (9, 17), (26, 52), (63, 64), (64, 64)]
)
def test_products_are_those_of_integers(pair, factor_width, width):
    factors = within(2 ** (factor_width - 2), 300)
    secrets = within(2 ** (width - 1), 900, seed=1).reshape(300, 3)
    shares = pair.run(
        lambda t, a, b: arithmetic.multiply(t, a, factor_width, b, width),
        share(factors, factor_width),
        share(secrets, width, seed=1),
    )
    assert (signed(shares, width) == wrapped(factors[:, None] * secrets, width)).all()


def test_and_of_shared_bits(pair):
    draw = np.random.default_rng(0)
    bits, rows = draw.random(100) < 0.5, draw.random((100, 64)) < 0.5
    first, second = pair.run(comparison.and_bits, share_bits(bits, 1), share_bits(rows, 2))
    assert np.array_equal(first ^ second, bits[:, None] & rows)


def test_the_sign_is_right_for_every_pair_of_short_shares(pair):
    first, second = np.indices((64, 64), np.uint64)
    signs = pair.run(comparison.is_negative, (first, second), [6] * 2)
    assert np.array_equal(signs[0] ^ signs[1], (first + second) % 64 >= 32)


@pytest.mark.parametrize("width", [2, 5, 13, 21, 33, 47, 64])
def test_the_sign_is_right_over_the_whole_range(pair, width):
    secrets = within(2 ** (width - 1), 1000)
    secrets[:50] = -(2 ** (width - 1))
    first, second = pair.run(comparison.is_negative, share(secrets, width), [width] * 2)
    assert np.array_equal(first ^ second, secrets < 0)


@pytest.mark.parametrize(("entries", "width"), [(2, 1), (16, 64), (64, 24), (128, 19)])
def test_a_look_up_gives_shares_of_the_entry(pair, entries, width):
    draw = np.random.default_rng(entries)
    table = draw.integers(0, 2**width, (300, entries), np.uint64)
    indices = (np.arange(300) % entries).astype(np.uint64)

    def party(transfers):
        if transfers.link.is_first:
            return tables.offer_table(transfers, table, width)
        return tables.look_up(transfers, indices + np.uint64(3 * entries), entries, width)

    assert (signed(pair.run(party), width) % 2**width == table[np.arange(300), indices]).all()


def test_every_other_entry_stays_noise_and_so_does_the_xor_of_four(pair):
    """If entries shared their parts of the pads, the entries 0 to 3 would XOR to plain text."""

    def party(transfers):
        if transfers.link.is_first:
            return tables.send_entries(transfers, np.zeros((50, 8 * 8), np.uint8), entries=8)
        taken = transfers.take(np.repeat([True, False, True], 50), 0)
        transfers.exchange(taken)
        sealed = transfers.link.swap(np.empty(0, np.uint8), 50 * 64).reshape(50, 64)
        return sealed ^ np.bitwise_xor.reduce(pads.table_pads(taken.choosing, False, 3, 64))

    seen = pair.run(party)[1].view(np.uint64)
    assert not seen[:, 5].any()
    others = np.hstack([np.delete(seen, 5, axis=1), np.bitwise_xor.reduce(seen[:, :4], 1)[:, None]])
    assert others.all() and len(np.unique(others)) == others.size


def everything(transfers, shares):
    """Return a result of each operation, from one party's shares of 30-bit secrets."""
    negative = comparison.is_negative(transfers, shares, 32)
    wide = arithmetic.rescale(transfers, shares, 32, 0, 64)[:, None]
    squares = arithmetic.multiply(transfers, shares, 32, wide, 64)
    return negative, arithmetic.select(transfers, negative, squares, 64)


def test_neither_the_messages_sizes_nor_one_partys_results_show_the_secrets():
    sizes = []
    for secret in (0, -(2**29)):
        pair = Pair()
        fixed_shares = np.zeros(4000, np.uint64), np.full(4000, secret % 2**32, np.uint64)
        results = pair.run(everything, fixed_shares)
        assert (signed([squares for _, squares in results], 64) == secret**2).all()
        for negative, squares in results:
            assert negative.mean() == pytest.approx(0.5, abs=0.06)
            assert len(np.unique(squares)) == len(squares)
        for link in pair.links:
            sent = np.unpackbits(np.frombuffer(b"".join(link.sent), np.uint8))
            assert 0.47 < sent.mean() < 0.51  # the bits above a width are zeros
        sizes.append(pair.sizes())
    assert sizes[0] == sizes[1]


def test_a_look_up_and_a_digits_comparison_mask_their_results(pair):
    zeros = np.zeros(4000, np.uint64)

    def party(transfers):
        if transfers.link.is_first:
            entries = tables.offer_table(transfers, np.zeros((4000, 4), np.uint64), 8)
        else:
            entries = tables.look_up(transfers, zeros, 4, 8)
        return np.unpackbits(entries.astype(np.uint8)[:, None], axis=1), comparison._compare_digits(
            transfers, zeros
        ).T

    for shares in pair.run(party):
        assert np.hstack(shares).mean(axis=0) == pytest.approx(0.5, abs=0.06)


def test_a_row_that_one_pad_cannot_cover_is_refused(pair):
    with pytest.raises(ValueError, match="longer than its pad"):
        comparison.and_bits(pair.transfers[0], np.zeros(1, bool), np.zeros((1, 65), bool))


OPERATIONS = {
    "cross": (1, lambda t, b, x: sum(arithmetic.cross_products(t, b[:, 0], x, 48))),
    "select": (1, lambda t, b, x: arithmetic.select(t, b[:, 0], x, 48)),
    "multiply": (1, lambda t, b, x: arithmetic.multiply(t, x[:, 0], 9, x, 48)),
    "either": (1, lambda t, b, x: arithmetic.either(t, b[:, 0], 48)),
    "rescale": (1, lambda t, b, x: arithmetic.rescale(t, x, 30, 3, 48)),
    "and": (1, lambda t, b, x: comparison.and_bits(t, b[:, 0], b)),
    "sign": (5, lambda t, b, x: comparison.is_negative(t, x, 33)),
    "table": (
        2,
        lambda t, b, x: (
            tables.offer_table(t, x, 48) if t.link.is_first else tables.look_up(t, x[:, 0], 4, 48)
        ),
    ),
}


@pytest.mark.parametrize("rows", [0, 1, 5])
@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_takes_few_exchanges_on_empty_and_strided_arrays_too(pair, name, rows):
    exchanges, operation = OPERATIONS[name]
    draw = np.random.default_rng(rows)
    bits = (draw.random((2, 4, 2 * rows)) < 0.5).swapaxes(1, 2)[:, ::2]
    words = draw.integers(0, 60, (2, 4, 2 * rows), np.uint64).swapaxes(1, 2)[:, ::2] << 3
    words >>= np.uint64(3 if name in ("multiply", "table") else 0)
    strided = np.repeat(words, 2, axis=2)[:, :, ::2]

    def secrets(bits, words):
        first, second = pair.run(operation, bits, words)
        assert len(first) == rows
        assert [len(sizes) for sizes in pair.sizes()] == [exchanges] * 2
        return first ^ second if first.dtype == bool else (first + second) % 2**48

    assert np.array_equal(secrets(bits, strided), secrets(bits.copy(), words.copy()))
