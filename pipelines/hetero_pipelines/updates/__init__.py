"""Continuous updates, at the guest: labelled rows wait on disk, and batches become versions.

`updater` drives it. `rows` turns a table into what `buffer` stores, and back.
"""
