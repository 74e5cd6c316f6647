"""Checks on whether the corpora and their scores will mean what they seem to."""
