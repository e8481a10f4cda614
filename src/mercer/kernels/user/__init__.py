"""Kernels made from what a user supplies: a function, which threads may call at the same time, or a matrix."""
