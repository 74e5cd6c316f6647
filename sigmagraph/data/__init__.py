"""Corpora: gathering their rows, dividing them, and drawing batches. File formats are in `io`."""
