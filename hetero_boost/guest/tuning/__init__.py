"""The guest cross-validates training settings. Start with `job.py`.

A *trial* is one combination of settings. A *fit* trains one trial on all folds but one, and
validates on that one.
"""
