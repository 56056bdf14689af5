"""The figures that say what a column is worth before any training. They are made at the guest.

`addends` says what is added up in each bin, `statistics` has the formulas, and `figures` applies
them to one column's sums, whichever party holds it. `result` is what the user gets.
"""
