"""From files to token ids: readers, corpora, tokenizers and batches."""
