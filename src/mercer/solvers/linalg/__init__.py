"""Linear systems, eigenpairs and low-rank factors of a Gram matrix."""
