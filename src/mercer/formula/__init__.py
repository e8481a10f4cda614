"""A kernel as an expression over distances and dot products, and the readers that need no back end."""
