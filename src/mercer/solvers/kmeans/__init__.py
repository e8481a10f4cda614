"""k-means in feature space: exact, or streamed over landmarks."""
