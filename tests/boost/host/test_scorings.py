"""Each id is scored at most `max_scorings_per_id` times, however it is asked for."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from hetero_boost.data.ids import read_ids
from hetero_boost.host.scorings import ScoringCounts


def ids_of(names):
    return read_ids(pd.Index(names))


def test_admission_agrees_with_a_plain_count_over_tables_in_any_order_and_with_repeats():
    generator = np.random.default_rng(0)
    counts = ScoringCounts(cap=3)
    expected = Counter()
    for size in [1, 0, 3000, 2, 9000, 1, 50, 9000, 4]:
        names = generator.permutation(8000)[:6000]
        rows = generator.integers(len(names), size=size)
        wanted = []
        for name in names[rows]:
            wanted.append(expected[name] < 3)
            expected[name] += 1
        assert counts.admit(ids_of(names), rows).tolist() == wanted
    assert max(expected.values()) > 3


def test_threads_together_get_no_more_than_the_cap():
    counts = ScoringCounts(cap=12)
    ids = ids_of(range(500))
    with ThreadPoolExecutor(8) as threads:
        admitted = list(threads.map(lambda _: counts.admit(ids, np.arange(500)), range(40)))
    assert (np.sum(admitted, axis=0) == 12).all()


def test_scorings_that_cannot_be_stored_are_neither_admitted_nor_counted():
    failures = [OSError("the disk is full")]

    def store(added):
        if failures:
            raise failures.pop()

    counts = ScoringCounts(cap=1, store=store)
    with pytest.raises(OSError, match="full"):
        counts.admit(ids_of(["a"]), np.array([0]))
    assert counts.admit(ids_of(["a"]), np.array([0, 0])).tolist() == [True, False]
