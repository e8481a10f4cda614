"""Points in memory, and a formula evaluated on them as a block or as weighted sums."""
