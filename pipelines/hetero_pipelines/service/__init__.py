"""The long-lived host service."""
