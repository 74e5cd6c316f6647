# French joins a trained rosetta_three with 100 pairs to digits, and the old edges stay as they are.
# Add start_from=RUN to the command.
freeze: true

languages: {french: {}}

corpora:
  numbers:
    source:
      kind: numerals
      spellings: {french: fr, english: en, digits: digits, german: de}
      count: 17150
      seed: 1
    divide:
      test: 1000
      valid: {french-digits: 50}
      pairs: {french-digits: 100}
      unpaired: {french: 4000, english: 4000, digits: 4000, german: 4000}

train: {steps: 3000}
