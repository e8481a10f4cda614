"""Mercer's model files, and SVMs fitted elsewhere."""
