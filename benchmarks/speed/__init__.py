"""The parts of `sigmagraph bench`: steps, search and memory, beside peers in equal shapes."""
