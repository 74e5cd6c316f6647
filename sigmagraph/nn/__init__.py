"""Torch modules: models, bottlenecks, embeddings and the decoder's C kernel."""
