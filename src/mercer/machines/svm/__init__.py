"""The five SVMs."""
