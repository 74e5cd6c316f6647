# Questions about tables, with answers but no programs. A neural executor learns first. Its attention
# shows a parser which columns to name, and REINFORCE then finds the rest of each program.
languages:
  question: {vocabulary: words}
  table: {vocabulary: words}
  answer: {vocabulary: words}
  program:
    vocabulary: words
    max_length: 7
    grammar:
      query: [step step column]
      step: [column comparison value, column choice]
      column: [city, audience, days, medals, nations, area]
      comparison: ['=', '>', '<']
      choice: [max, min, all]
      value: ['/[0-9]+/', athens, cairo, lima, oslo, paris, quito, rome, seoul, sydney, tokyo]

edges:
  - question -> answer: {model: executor, given: table}
  - question -> program
  - program -> answer: {function: languages.tables.execute, given: table}

corpora:
  games:
    source: {kind: tables, count: 20000}
    divide:
      test: 1000
      valid: {question-table-answer: 500}
      pairs: {question-table-answer: 1.0}

routes:
  question-answer: {weight: 3}
  question-program: {imitates: answer, weight: 2}
  question-program-answer: {}
# The imitation keeps a share, or REINFORCE would trade the right columns for lucky shortcuts.
schedule: {kind: supervised_first, shift_at: 0.7, shift_over: 0, keep: 0.4}
estimator: {kind: reinforce, samples: 6}
model: {width: 48, layers: 1, dropout: 0}
train: {steps: 3000, buckets: 1, decay_over: 0.1, keep: last, validate_every: 0.1}
