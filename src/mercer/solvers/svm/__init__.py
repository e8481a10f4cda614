"""The SVMs' quadratic programme: exact, or streamed over landmarks."""
