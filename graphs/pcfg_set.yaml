# PCFG SET at the paper's lowest supervision ratio: 2,629 pairs. The training programs are
# generated, and the validation and test rows are the public ones.
data_dir: null  # a copy of https://github.com/i-machine-think/am-i-compositional

languages: {program: {}, result: {}}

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
