# Classes of words from text alone. The tags are only scored against.
languages:
  text: {}
  tags: {latent: {symbols: 17}}

corpora:
  main:
    source: {kind: sentences, count: 3000}
    divide: {test: 500, unpaired: {text: 1.0}}

model: hmm
