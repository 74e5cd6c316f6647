# A comparative word list with gaps, and no setting: training chooses them all from the data.
# The five languages are invented. Each word comes from a random ancestor by regular sound
# changes, and one cell has a typing mistake for `fill --check` to find.
languages:
  Coast: {}
  Hill: {}
  Island: {}
  River: {}
  Valley: {}

corpora:
  main: {table: word_list.tsv, missing: "?"}
