# CFQ at the paper's lowest supervision ratio: 765 pairs. As there, 80% of MCD1's training rows
# are for training and the scores come from the other 20%, here from a sample of them.
data_dir: null  # https://storage.googleapis.com/cfq_dataset/cfq1.1.tar.gz, unpacked

languages: {question: {}, query: {}}

corpora:
  main:
    source: {kind: cfq, part: train}
    divide: {test: 3000, valid: 300, train: 0.8, supervision_ratio: 0.01}
