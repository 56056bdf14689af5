"""One self-contained HTML page on a version."""
