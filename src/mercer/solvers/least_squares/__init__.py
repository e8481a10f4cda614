"""Ridge regression: exact, or streamed over landmarks."""
