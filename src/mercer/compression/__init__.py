"""A model without its training rows: a few synthetic centres, fitted to its own answers."""
