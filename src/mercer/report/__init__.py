"""The HTML page that reports on a training."""
