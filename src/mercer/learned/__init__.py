"""Estimators that learn their kernel from a table."""
