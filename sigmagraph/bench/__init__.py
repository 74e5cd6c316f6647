"""The benchmark: speed and memory, beside Hugging Face BART of the same size."""
