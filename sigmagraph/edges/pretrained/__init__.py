"""Hugging Face models as edges. Needs the `pretrained` extra."""
