"""The host cannot work out which rows a sealed tree learns from."""

import numpy as np
from parties import one_host, people

from hetero_boost import Params
from hetero_boost.protocols.sealed.guest.gradient_curves import GradientCurves


def test_the_seed_chooses_a_trees_columns_but_not_its_rows(monkeypatch):
    tree_inputs = GradientCurves.tree_inputs
    samples = []

    def keep_sample(curves, class_index, rows, columns):
        samples.append((rows, columns.ours.tolist(), columns.theirs.tolist()))
        return tree_inputs(curves, class_index, rows, columns)

    monkeypatch.setattr(GradientCurves, "tree_inputs", keep_sample)
    X, y = people(100)
    own, federation = one_host(X)
    params = Params(protocol="sealed", rounds=1, depth=1, bins=8, row_sample=0.5, column_sample=0.5)
    for _ in range(2):
        federation.fit(own, y, params)

    (first_rows, *first_columns), (second_rows, *second_columns) = samples
    assert first_columns == second_columns
    assert first_rows.sum() == second_rows.sum() == 50
    assert not np.array_equal(first_rows, second_rows)
