# Three ways to write a number, 200 translated pairs, and none of them between English and German.
languages: {english: {}, digits: {}, german: {}}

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
