"""Metrics, and scoring routes against references."""
