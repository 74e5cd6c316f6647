"""All that is guessed about a table, where the graph file does not say it."""
