# The paper's unsupervised experiment: SCAN's actions are rebuilt through a hidden language that
# has as many symbols as SCAN's commands have words, and their greatest length.
data_dir: null  # as for scan.yaml

languages:
  actions: {}
  code: {latent: {symbols: 13, max_length: 9}}

corpora:
  main:
    source: {kind: scan, part: train}
    divide: {valid: 500, train: 0.8}
  exam:
    source: {kind: scan, part: test}
    split: test

model: {dropout: 0}
estimator: straight_through
train:  # the code settles only as the learning rate falls
  steps: 15000
  learning_rate: 0.0015
  decay_over: 0.9
  weight_decay: 0.1
  label_smoothing: 0
