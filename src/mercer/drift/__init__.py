"""How two tables differ: the work of `mercer compare`."""
