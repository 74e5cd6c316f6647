# Weakly supervised semantic parsing: the parser sees ten programs, and otherwise learns only
# whether the executor gives the right answer for the programs that it proposes.
languages:
  question: {}
  program:
    max_length: 5
    grammar:
      term: [number, + term term, '- term term', '* term term']
      number: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
               16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30]
  answer: {}

edges:
  - question -> program
  - program -> answer: {function: languages.arithmetic.execute}

corpora:
  sums:
    source: {kind: arithmetic, count: 5000, words: true}
    divide:
      test: 1000
      valid: {question-answer: 200}
      pairs: {question-program: 10, question-answer: 3790}

routes:
  question-program: {weight: 1}
  question-program-answer: {weight: 9}

# Remembered programs teach the number words. Later they would only be right by chance.
estimator: {kind: marginal, candidates: 32, sample: true, remember: {start: 48, end: 0, over: 0.4}}
schedule: {kind: supervised_first, shift_at: 30, shift_over: 10}
train: {steps: 2000, batch_size: 16, longest: {start: 7, end: 20, over: 0.8}}  # short ones first
