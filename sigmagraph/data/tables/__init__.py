"""A table by its languages: reading it, filling a copy, and writing its first graph file."""
