"""Typed options, the registries of parts, and reading a graph file."""
