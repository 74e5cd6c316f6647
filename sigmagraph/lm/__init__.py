"""Language models: models of the text of one language."""
