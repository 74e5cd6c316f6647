"""Transducers. Importing this registers them."""

from sigmagraph.nn.models import decoder_only, gru, one_step, transformer

__all__ = ["decoder_only", "gru", "one_step", "transformer"]
