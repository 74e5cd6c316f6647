"""Built-in corpus generators and readers of public data sets. Each module registers its own."""
