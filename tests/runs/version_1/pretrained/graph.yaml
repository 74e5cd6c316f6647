languages:
  letters: {tokenizer: {kind: huggingface, file: t5}}
  digits: {tokenizer: char}
corpora:
  main: {table: pairs.tsv}
model: {kind: pretrained, name: t5, width: 4, max_length: 4}
routes: supervised
train: {steps: 150, learning_rate: 0.02, hold_out: 0, checkpoint_every: 1.0, keep: last}
