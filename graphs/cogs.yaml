# COGS at the paper's lowest supervision ratio: 483 pairs. Scored on dev.tsv, as the paper is.
data_dir: null  # a copy of https://github.com/najoungkim/COGS

languages: {sentence: {}, logic: {}}

corpora:
  main:
    source: {kind: cogs, part: train}
    divide: {supervision_ratio: 0.02}
  check:
    source: {kind: cogs, part: test}
    divide: {valid: 300, train: 0}
  exam:
    source: {kind: cogs, part: dev}
    split: test
