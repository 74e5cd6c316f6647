about: for short texts whose symbols keep their order
when: = data.ordinary and model.kind == 'monotonic'
after: pairs

let:
  pair_pace: 21
  text_pace: 13
  most_texts: 6000
  work: = (sum(data.pairs) + 2 * data.unpaired) * max(1, data.length / 12) ** 4

model:
  kind: monotonic
  width: = 16 * round(clip(4 * sqrt(max(data.pairs) / 2000), 4, 8))
  dropout: = (0.2 if max(data.pairs) < 300 else 0.1) if data.inflection else default

# Several models err less than one, where there is so little to learn that they train quickly.
ensemble: = round(clip(3 * sqrt(3000 / max(1, work)), 1, 3))

train:
  optimizer: muon
  learning_rate: = round(0.768 / model.width, 4)
  label_smoothing: 0.0
  buckets: 4
  counts: true
  # A few stems would be learned by heart, and not how to copy one.
  rename: = round(0.9 / (1 + data.words / 400), 1) if data.stems > 0.3 else default
