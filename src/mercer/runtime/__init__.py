"""Threads, memory, compiling and progress."""
