# Decipherment: 4,000 letters in a substitution cipher, other text of its language, and no pair.
languages:
  cipher: {tokenizer: char}
  text: {tokenizer: char}

corpora:
  main:
    source: {kind: sentences, count: 1300}
    divide: {test: 200, unpaired: {cipher: 100, text: 1000}}

model: hmm
