# Imitation: one parser learns softly, a second copies its trees, and then goes on by itself.
languages:
  expression: {}
  draft: {latent: {trees: expression}}
  tree: {latent: {trees: expression}}
  value: {}

edges:
  - expression -> draft: {model: distances}
  - expression -> tree: {model: pyramid, bottleneck: gumbel}
  - draft -> value
  - tree -> value

corpora:
  main:
    source: {kind: listops, count: 100000}
    divide: {test: 1000, valid: {expression-value: 500}, pairs: {expression-value: 1.0}}

model: recursive
routes:
  expression-draft-value: {estimator: relaxed, weight: 2}
  expression-tree: {imitates: draft}
  expression-tree-value: {estimator: straight_through, weight: 3}
schedule: in_order
train: {steps: 2400, batch_size: 48, longest: {start: 12, end: 24}, keep: last}
