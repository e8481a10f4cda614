"""A kernel bound to data: tiles, threads, precision, the cache and the memory budget."""
