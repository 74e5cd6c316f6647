"""Schedules, the training step and the loop around it."""
