"""From text to token ids and back: normalisation, twins, tokenizers and vocabularies."""
