"""A run as an MLflow model."""
