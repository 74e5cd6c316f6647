# Attention over execution results, and then hard choices. There are 108 programs, and none is seen.
languages:
  question: {}
  program:
    max_length: 3
    grammar:
      term: [operation number number]
      operation: [+, '-', '*']
      number: [1, 2, 3, 4, 5, 6]
  answer: {}

edges:
  - question -> program
  - program -> answer: {function: languages.arithmetic.execute}

corpora:
  sums:
    source: {kind: arithmetic, count: 108, largest: 6, operations: 1, words: true}
    divide: {test: 20, pairs: {question-answer: 1.0}}

routes: question-program-answer
estimator: {kind: attention, candidates: 108, then: {kind: reinforce, samples: 16}, until: 0.3}
model: {width: 32, layers: 1, dropout: 0}
train: {steps: 1000, batch_size: 8, hold_out: 0, keep: last, validate_every: 1.0}
