"""Translating text along routes."""
