# Attention over execution results, and then hard choices. No program is seen. The numbers can be
# copied from the question, so the beam holds every operation on them, and some other programs.
languages:
  question: {vocabulary: sums}
  program:
    vocabulary: sums
    max_length: 3
    grammar:
      term: [operation number number]
      operation: [+, '-', '*']
      number: ['/[0-9]+/']
  answer: {}

edges:
  - question -> program
  - program -> answer: {function: languages.arithmetic.execute}

corpora:
  sums:
    source: {kind: arithmetic, count: 243, largest: 9, operations: 1}
    divide: {test: 43, pairs: {question-answer: 1.0}}

routes: question-program-answer
estimator: {kind: attention, candidates: 48, then: {kind: reinforce, samples: 8}, until: 0.4}
model: {width: 32, layers: 1}
train: {steps: 400, batch_size: 8, learning_rate: 0.002, hold_out: 0, keep: last, validate_every: 1.0}
