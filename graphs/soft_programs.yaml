# Attention over execution results, and then hard choices. No program is seen. The numbers can be
# copied from the question, so a beam holds every operation on them: 3 times 2 times 2 programs.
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
    source: {kind: arithmetic, count: 2700, operations: 1}
    divide: {test: 500, pairs: {question-answer: 1.0}}

routes: question-program-answer
estimator: {kind: attention, candidates: 16, then: {kind: marginal, candidates: 16}, until: 0.3}
model: {width: 32, layers: 1, dropout: 0}
train: {steps: 500, batch_size: 16, hold_out: 0, keep: last, validate_every: 1.0}
