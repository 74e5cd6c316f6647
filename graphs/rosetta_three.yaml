# Three ways to write a number, 200 translated pairs, and none of them between English and German.
languages:
  english:
    # Like German, in pieces: few of the teens are in any pair, but their parts are.
    tokenizer: {kind: pattern, pattern: 'tw|te|\w+?(?=te|ty\b)|\w+'}
  digits:
    tokenizer: char
  german:
    tokenizer:
      kind: pattern
      pattern: null|eins|ein|zw|ei|drei|vier|fünf|sechs|sech|sieben|sieb|acht|neun|zehn|elf|ölf|an|zig|ßig|und|hundert|tausend

corpora:
  numbers:
    source:
      kind: numerals
      spellings: {english: en, digits: digits, german: de}
      below: 1000000
      count: 13300
    divide:  # no number goes to two parts
      test: 1000
      valid: {english-digits: 50, digits-german: 50}
      pairs: {english-digits: 100, digits-german: 100}
      unpaired: {english: 4000, digits: 4000, german: 4000}

sharing: all  # the three spell alike, so what one edge learns serves the others
estimator: {trust: 0}  # a word that no pair has is guessed with confidence, and wrongly
schedule: {shift_at: 0.15, keep: 0.2}  # the run is short, so cycles get more of its steps
train: {steps: 4500, weight_decay: 0.6, checkpoint_every: 0.25}
