"""Paths, routes and grounding in the graph of languages, as networkx sees it. No torch."""
