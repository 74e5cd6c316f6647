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
