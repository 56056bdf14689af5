"""Warnings for what lets a job succeed, and yet makes its model a bad one.

A party warns only its own user, so nothing here crosses between the parties.

- `review`: runs the checks on a table to train on, at the guest or at a host.
- `stand_ins`, `categories`, `totals`: the checks that need no labels.
- `leaks`, `offsets`, `weights`, `nothing_learned`: the checks that only the guest can make.
"""
