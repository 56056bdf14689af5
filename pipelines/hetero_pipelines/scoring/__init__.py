"""The guest's HTTP service for scores."""
