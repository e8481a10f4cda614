"""Time Mercer beside its peers, on Linux or macOS: `python -m benchmark --help`."""
