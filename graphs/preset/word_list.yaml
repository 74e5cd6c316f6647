about: for rows of related words, each of which is predicted from the others
when: = data.ordinary and model.kind == 'aligner'
after: pairs

let:
  on_pairs: = hundreds(min(2000, 20 * sqrt(data.cells)))
  spare: = min(1, data.unpaired / max(1, data.cells))
  on_texts: = hundreds(on_pairs * max(0.25, spare)) if has_cycles(routes) else 0

model: aligner
sharing: all  # what one pair of relatives teaches serves the others
max_hops: = default if 'auto' in routes else 1  # a pivot knows less than its source
schedule: {keep: null}  # the rows keep their weight's share, since lone words teach little

routes:
  multi_source: {weight: = int(reads_together)}
  supervised: {weight: = int(not reads_together)}
  random_walks:
    max_hops: 2
    weight: = round(data.languages * spare / 4, 2) if spare > 0.1 else 0

train:
  batch_size: 64
  buckets: 4
  learning_rate: 0.006
  label_smoothing: 0.05
  validate_every: 0.25
  # Few rows would be learned by heart, and so would the stems of paradigms.
  rename: = round(max(0.8 / (1 + (data.rows / 50) ** 2), clip(3 * data.stems - 0.7, 0, 0.9)), 1)
  lookup: false
  rerank: false
