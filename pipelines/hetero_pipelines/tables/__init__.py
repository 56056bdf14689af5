"""Tables in and scores out."""
