# PCFG SET at the paper's lowest supervision ratio: 2,629 pairs. The training programs are
# generated, and the validation and test rows are the public ones.
data_dir: null  # a copy of https://github.com/i-machine-think/am-i-compositional

languages:
  program:
    # Reads A15 as A, 1, 5, as the paper does. `5B` and `copyA` never occur: that they would
    # match is what makes the spaces in `5 B` and `copy A` implied, so that they cost no token.
    tokenizer: {kind: pattern, pattern: '[a-z_]+[A-Z]?|[\d,][A-Za-z,]|\S'}
    vocabulary: symbols
  result: {vocabulary: symbols}

corpora:
  main:
    source: {kind: pcfg_set_generated, count: 65734}
    divide: {supervision_ratio: 0.04}
  check:
    source: {kind: pcfg_set, part: dev}
    divide: {valid: 300, train: 0}
  exam:
    source: {kind: pcfg_set, part: test}
    split: test

train: {steps: 4000}
