"""From text to token ids and back: normalisation, tokenizers and vocabularies."""
