"""The models that an edge can have, one in each file. Importing this registers them."""

from sigmagraph.nn.models import aligner, decoder_only, gru, monotonic, one_step, transformer

__all__ = ["aligner", "decoder_only", "gru", "monotonic", "one_step", "transformer"]
