"""The SVMs' quadratic programme: exact, or streamed over landmarks; and probabilities from its solution."""
