"""From a table to a model: read, split, choose and tune a candidate, score it, and fit it on all rows."""
