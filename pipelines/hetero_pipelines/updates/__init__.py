"""Continuous updates: labelled rows wait on disk, and become versions."""
