# Weakly supervised semantic parsing: the parser sees ten programs, and otherwise learns only
# whether the executor gives the right answer for the programs that it proposes.
languages:
  question: {vocabulary: words}  # one vocabulary, so that the parser can point at a number
  program: {vocabulary: words, tokens: [+, '-', '*']}
  answer: {}

edges:
  - question -> program
  - program -> answer: {function: languages.arithmetic.execute}

corpora:
  sums:
    source: {kind: arithmetic, count: 5000}
    divide:
      test: 1000
      valid: {question-answer: 200}
      pairs: {question-program: 10, question-answer: 3790}

routes:
  question-program: {weight: 1}
  question-program-answer: {weight: 9}

estimator: {kind: marginal, candidates: 32, sample: true}  # a beam would explore too little
schedule: {kind: supervised_first, shift_at: 30, shift_over: 10}
train: {steps: 1500, batch_size: 16}
