# Latent trees: only an expression's value is given, and the parser learns the trees that help.
languages:
  expression: {}
  tree: {latent: {trees: expression}}
  value: {}

edges:
  - expression -> tree  # by the graph's model
  - tree -> value: {model: {kind: recursive, width: 96}}

corpora:
  main:
    source: {kind: listops, count: 100000}
    divide: {test: 1000, valid: {expression-value: 500}, pairs: {expression-value: 1.0}}

model: pyramid
# The bonus for entropy keeps the parser from settling before the composer can tell good trees.
estimator: {kind: reinforce, entropy: {start: 0.03, end: 0.003}}
train: {steps: 6500, batch_size: 48, longest: {start: 20, end: 40}}
