"""Linear systems, eigenpairs, low-rank factors and second moments."""
