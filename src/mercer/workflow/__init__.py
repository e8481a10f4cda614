"""From a file to a tuned and scored model, and from a model to predictions: the work behind the `mercer` command."""
