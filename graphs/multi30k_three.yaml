# Captions in three languages, with 2,000 + 2,000 pairs and none between German and French.
data_dir: null  # a copy of https://github.com/multi30k/dataset

languages: {english: {}, german: {}, french: {}}

corpora:
  main:
    source: {kind: multi30k, part: train}
    divide:
      pairs: {english-german: 2000, english-french: 2000}
  check:
    source: {kind: multi30k, part: val}
    divide:
      valid: {english-german: 300, english-french: 300}
      train: 0
  exam:
    source: {kind: multi30k, part: test_2016_flickr}
    split: test
