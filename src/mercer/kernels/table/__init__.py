"""The parts of a kernel that is learned from a table."""
