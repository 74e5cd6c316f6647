# Names in three scripts, with 300 + 300 pairs and none between Cyrillic and Katakana.
data_dir: null  # a copy of https://github.com/steveash/NETransliteration-COLING2018

languages:
  latin: {tokenizer: char}
  cyrillic: {tokenizer: char}
  katakana: {tokenizer: char}

corpora:
  names:
    source: names
    divide:
      test: 2000
      valid: {latin-cyrillic: 300, latin-katakana: 300}
      pairs: {latin-cyrillic: 300, latin-katakana: 300}

# Spellings are ambiguous, so samples keep the alternatives alive, and a wider model holds them.
preset: pairs
model: {kind: transformer, width: 128}
estimator: {sample: true, revise: 0}
schedule: {shift_at: 0.08, keep: 0.1}
train: {steps: 24000, learning_rate: 0.0015, weight_decay: 0.1, label_smoothing: 0.05}
