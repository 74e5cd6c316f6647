about: for rows of related words, each of which is predicted from the others
when: = data.ordinary and model.kind == 'aligner'
after: pairs

let:
  on_pairs: = hundreds(clip(0.28 * data.cells, 20 * sqrt(data.cells), 20000))
  spare: = min(1, data.unpaired / max(1, data.cells))
  # Gaps teach where some language has far fewer cells than another.
  sparse: = clip(data.sparsity / 4, 0, 1) if reads_together and data.sparsity > 2 else 0
  on_texts: = hundreds(on_pairs * max(0.25, spare, 0.6 * sparse)) if has_cycles(routes) else 0
  on_held_out: = hundreds(on_pairs / 10) if train.hold_out and not data.validates else 0

model:
  kind: aligner
  width: = 16 * round(clip(4 * (data.cells / 4000) ** 0.25, 4, 6))
  dropout: = round(clip(0.3 * (1000 / max(1, data.cells)) ** 0.25, 0.1, 0.3), 2)
sharing: all  # what one pair of relatives teaches serves the others
max_hops: = default if 'auto' in routes else 1  # a pivot knows less than its source
schedule: {keep: null}  # the rows keep their weight's share, since lone words teach little

routes:
  multi_source: {weight: = int(reads_together)}
  supervised: {weight: = int(not reads_together)}
  gaps: {weight: = 1.5 if sparse else 0}
  random_walks:
    max_hops: 2
    weight: = round(data.languages * spare / 4, 2) if spare > 0.25 else 0

train:
  optimizer: muon
  batch_size: 64
  buckets: 4
  learning_rate: = round(0.3 / model.width, 4)
  after_pairs: 0.6
  label_smoothing: 0.05
  validate_every: 0.125
  # Few rows would be learned by heart, and so would the stems of paradigms.
  rename: = round(max(0.8 / (1 + (data.rows / 50) ** 2), clip(3 * data.stems - 0.7, 0, 0.9)), 1)
  strays: 0.04
  lookup: false
