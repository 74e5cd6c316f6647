about: for edges that parse or compose
when: = data.parses

train:
  optimizer: muon
  buckets: 8
  label_smoothing: 0.0
  weight_decay: 0.01
  ema: = 0.7 if estimator.kind == 'ppo' else default  # the old policy should be a few steps old
