# A mixture model: one hidden symbol for a whole text. The topics are only scored against.
languages:
  text: {}
  topic: {latent: {symbols: 3, max_length: 1}}

corpora:
  main:
    source: {kind: sentences, count: 3000, topics: 3}
    divide: {test: 500, unpaired: {text: 1.0}}

model: hmm
estimator: {kind: em, hard: false}
