"""Observers of a training run: the terminal and MLflow."""
