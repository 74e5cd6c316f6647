"""One training step, on one core or several."""
