"""Search along edges, and translation along routes."""
