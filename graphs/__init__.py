"""Shipped graph files, and presets for their Hydra groups."""
