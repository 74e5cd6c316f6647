"""What reproduces the figures in the docs."""
