"""One thin module for each command. Each has `arguments` and `run`, and imports lazily."""
