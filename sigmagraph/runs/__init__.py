"""A run's folder: its files, checkpoints and lock, and the `Run` that opens it."""
