# The paper's two-language case, at its lowest supervision ratio: 535 pairs.
# With data_dir=FOLDER it reads the public files; without, it generates SCAN from its grammar.
data_dir: null

languages: {commands: {}, actions: {}}

corpora:
  main:
    source: {kind: scan, part: train}
    divide: {valid: 500, train: 0.8, supervision_ratio: 0.04}
  exam:
    source: {kind: scan, part: test}
    split: test
