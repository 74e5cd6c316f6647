# Eight ways to write a number, and so 56 directions. Pairs lie only along a tree of seven links:
#
#   german - english - digits - chinese - korean
#                |        |
#   spanish - french   indonesian
languages:
  digits: {tokenizer: char}
  english:
    tokenizer: {kind: pattern, pattern: '\w+'}
  german:
    tokenizer:
      kind: pattern
      pattern: null|eins|ein|zwei|drei|vier|fünf|sechs|sech|sieben|sieb|acht|neun|zehn|elf|zwölf|zwan|zig|ßig|und|hundert|tausend
  french:
    tokenizer: {kind: pattern, pattern: '\w+'}
  spanish:  # in subwords, since no pair has words such as dieciocho
    tokenizer: {kind: bpe, min_frequency: 0.1}
  indonesian: {tokenizer: word}
  chinese: {tokenizer: char}
  korean: {tokenizer: char}

corpora:
  numbers:
    source:
      kind: numerals
      spellings:
        {digits: digits, english: en, german: de, french: fr, spanish: es, indonesian: id, chinese: zh, korean: ko}
      count: 20000
    divide:
      test: 300
      valid:
        {digits-english: 50, english-german: 50, english-french: 50, french-spanish: 50,
         digits-indonesian: 50, digits-chinese: 50, chinese-korean: 50}
      pairs:
        {digits-english: 200, english-german: 200, english-french: 200, french-spanish: 200,
         digits-indonesian: 200, digits-chinese: 200, chinese-korean: 200}

sharing: language  # 8 encoders and 8 decoders, not 56 of each
max_hops: 2
train: {steps: 16000}
