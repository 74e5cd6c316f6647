"""Exact sums over sequences and trees. Each dynamic program is written once, for any semiring."""
