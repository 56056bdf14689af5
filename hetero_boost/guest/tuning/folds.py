"""The guest deals the matched rows into stratified folds, with each customer's rows in one.

Customers are dealt, and not rows, so scikit-learn's `StratifiedKFold` does. Its
`StratifiedGroupKFold` takes a step of Python for each customer and fold, and places customers in an
order that follows their labels, which a host would see.

A host is told each row's fold. With a seed that it can guess, it could replay the splitter's
shuffle, and read the labels off the folds. So the customers are shuffled by a hash whose key comes
from the seed and from all of the guest's labels.
"""

import hashlib
import warnings
from collections.abc import Sequence

import numpy as np

from hetero_boost.arrays import Floats, Rows
from hetero_boost.data.holdout import customers
from hetero_boost.data.labelled import LabelledTable
from hetero_boost.data.labels import as_targets, choose_classes
from hetero_boost.errors import DataError
from hetero_boost.params import Params

NO_FOLD = -1
_QUANTILES = 10  # the strata of an amount


def deal_folds(
    table: LabelledTable, rows: Rows, customer_part: int, folds: int, params: Params
) -> Rows:
    """Return the fold of each row of the table, given its matched `rows` in order of id.

    A row that is not matched has its customer's fold, or `NO_FOLD` if none of theirs is matched.
    Raises DataError if there are too few customers, in all or of one class.
    """
    from sklearn.model_selection import StratifiedKFold  # slow to import

    customer_of_row, names = customers(table.ids, customer_part)
    matched, customer_of_match = np.unique(customer_of_row[rows], return_inverse=True)
    require_customers(len(matched), folds)
    labels = table.labels.take(rows)
    classes = choose_classes(labels, params)
    y = as_targets(labels, params, classes)
    if classes:
        strata = _rarest_class(y.astype(np.intp), customer_of_match)
    else:
        strata = _quantile_of_mean(y, customer_of_match, folds)
    if np.bincount(strata).max() < folds:  # which the splitter refuses
        raise DataError(f"no class has as many customers as the {folds} `folds`")

    key = _secret_key(table, params.seed)
    order = _shuffled([names[customer] for customer in matched.tolist()], key)
    fold_numbers = _shuffled([str(fold) for fold in range(folds)], key)
    fold_of_customer = np.full(len(names), NO_FOLD)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = list(StratifiedKFold(folds).split(order, strata[order]))
    for fold, (_, held_out) in zip(fold_numbers, splits, strict=True):
        fold_of_customer[matched[order[held_out]]] = fold
    fold_of_row: Rows = fold_of_customer[customer_of_row]

    for code, label in enumerate(classes):
        if len(np.unique(fold_of_row[rows][y == code])) < 2:
            raise DataError(
                f"all the matched rows with the label {label!r} are in one fold, which leaves none "
                "to train on; each class needs several customers"
            )
    return fold_of_row


def require_customers(count: int, folds: int) -> None:
    """Refuse fewer customers than folds."""
    if count < folds:
        raise DataError(f"{count:,} customers are too few for {folds} `folds`")


def _rarest_class(class_of_row: Rows, customer_of_row: Rows) -> Rows:
    """Return each customer's stratum: the rank, from the rarest, of the rarest class they have."""
    rank_of_class = np.bincount(class_of_row).argsort(kind="stable").argsort()
    strata = np.full(customer_of_row.max() + 1, len(rank_of_class))
    np.minimum.at(strata, customer_of_row, rank_of_class[class_of_row])
    return strata


def _quantile_of_mean(amounts: Floats, customer_of_row: Rows, folds: int) -> Rows:
    """Return each customer's stratum: the quantile of their mean amount.

    The least amount, which is often a zero that most customers have, is a stratum of its own if
    it fills a quantile.
    """
    means = np.bincount(customer_of_row, amounts) / np.bincount(customer_of_row)
    quantiles = min(_QUANTILES, len(means) // folds)
    edges = np.quantile(means, np.arange(1, quantiles) / quantiles)
    return np.searchsorted(edges, means, side="left")


def _secret_key(table: LabelledTable, seed: int) -> bytes:
    """Hash the seed, the ids and the labels. Neither the columns nor the rows' order count."""
    labels = table.labels
    text_of_label = np.array([repr(key) for key in labels.keys], object)
    texts = text_of_label[labels.codes[table.ids.rows_in_id_order]].tolist()
    return hashlib.sha256(table.ids.digest + "\n".join([str(seed), *texts]).encode()).digest()


def _shuffled(names: Sequence[str], key: bytes) -> Rows:
    """Return the places of the names, in the order of their keyed hashes."""
    hashes = [
        hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8, key=key).digest()
        for name in names
    ]
    return np.frombuffer(b"".join(hashes), "<u8").argsort(kind="stable")
