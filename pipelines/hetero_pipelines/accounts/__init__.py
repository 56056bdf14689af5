"""A host service's books: its audit records, the ledger that outlasts them, and their sums.

`trail` writes each record so that no crash loses what a guest was served. `entries` says what is
kept of a record, `ledger` keeps that for good, and `usage` and `models` read it for the operator.
"""
