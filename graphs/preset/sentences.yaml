about: for texts that are long or change their order
when: = data.ordinary and model.kind == 'transformer'
after: pairs

model:
  kind: transformer
  width: = 16 * round(clip(4 * sqrt(max(data.pairs) / 5000), 4, 8))
  # New names at each step already keep it from learning the pairs by heart.
  dropout: = 0.0 if train.rename else default

# With few pairs, each edge must learn from the others.
sharing: = 'all' if data.languages > 2 and max(data.pairs) < 1000 and not data.pretrained else default

train:
  optimizer: muon
  learning_rate: = 0.006 if train.optimizer == 'muon' else default
  rename: = data.renamable
  weight_decay: = 0.1 if train.rename else default
