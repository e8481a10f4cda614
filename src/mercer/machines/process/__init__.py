"""Gaussian processes, and the learning of their kernels."""
