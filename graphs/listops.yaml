# Latent trees: only an expression's value is given, and the parser learns the trees that help.
languages:
  expression: {}
  tree: {latent: {trees: expression}}
  value: {}

edges:
  - expression -> tree  # by the graph's model
  - tree -> value: {model: {kind: recursive}}

corpora:
  main:
    source: {kind: listops, count: 100000}
    divide: {test: 1000, valid: {expression-value: 500}, pairs: {expression-value: 1.0}}

model: pyramid
estimator: ppo
train: {steps: 3000, batch_size: 64, longest: {start: 6, end: 24}}
