"""Growing and walking trees, whoever holds the columns."""
