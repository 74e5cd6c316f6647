languages:
  letters: {tokenizer: char}
  digits: {tokenizer: {kind: bpe, size: 20}}
corpora:
  main: {table: pairs.tsv, divide: {test: 4, valid: 4}}
model: {width: 8, layers: 1, heads: 1, dropout: 0}
train: {steps: 400, learning_rate: 0.03, validate_every: 1.0, checkpoint_every: 1.0, log_every: 200}
