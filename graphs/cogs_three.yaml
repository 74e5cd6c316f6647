# COGS with a third language, its variable-free logical forms. The two logics have no pairs.
# data_dir holds cogs/ and variable_free/, as https://github.com/frankaging/ReCOGS does.
data_dir: null

languages:
  sentence: {vocabulary: words}
  logic: {vocabulary: words}
  variable_free: {vocabulary: words}

corpora:
  main:
    source: {kind: cogs_three, part: train}
    divide:
      pairs: {sentence-logic: 483, sentence-variable_free: 483}
  check:
    source: {kind: cogs_three, part: test}
    divide:
      valid: {sentence-logic: 300, sentence-variable_free: 300}
      train: 0
  exam:
    source: {kind: cogs_three, part: dev}
    split: test
