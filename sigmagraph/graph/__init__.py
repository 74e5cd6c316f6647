"""The graph of languages, its routes and the network that realises it."""
