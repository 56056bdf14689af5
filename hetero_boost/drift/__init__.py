"""Drift: whether the rows that are scored still look like those that a version was trained on.

Each party does this for its own columns. `profile` describes the training rows, `compare` sets
other rows against that, and `window` does so for a service's recent look-ups.
"""
