"""Tables in which a customer has several loans, and a host has one row for each customer."""

import numpy as np
import pandas as pd
from parties import people, shuffled

ID = ["customer", "loan"]


def loan_book(customers=90, seed=0):
    """Return the guest's loans, their labels, and the hosts' columns c to f for each customer.

    Customers with a high `c` have far more loans, so a host's bins differ with the repeats.
    """
    draw = np.random.default_rng(seed)
    theirs = people(customers, seed)[0][["c", "d", "e", "f"]].rename_axis("customer")
    loans_each = np.where(theirs.c > 0.5, 5, draw.integers(1, 3, customers))
    owners = theirs.index.repeat(loans_each)
    index = pd.MultiIndex.from_arrays([owners, draw.permutation(len(owners))], names=ID)
    ours = pd.DataFrame(draw.normal(size=(len(index), 2)), index, ["a", "b"])
    of_owner = theirs.loc[owners].set_axis(index)
    signal = ours.a + 1.5 * of_owner.c.fillna(0) - of_owner.e.fillna(0)
    ours = shuffled(ours)
    return ours, (signal > 1).astype(int).rename("y")[ours.index], theirs


def joined(ours, theirs):
    """Return the loans whose customer `theirs` has, with that customer's columns."""
    return ours.join(theirs, on="customer", how="inner")


def customers_of(table):
    return table.index.get_level_values("customer")
