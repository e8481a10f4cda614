"""From a table's columns to what a kernel takes."""
