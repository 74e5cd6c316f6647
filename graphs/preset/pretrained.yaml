about: since more would wear the pretrained weights away
when: = data.pretrained

estimator: {revise: 0}  # a beam through a pretrained model takes too long

train:
  steps: = 0 if data.frozen else default
  pretrained_rate: = none if data.adapted else data.pretrained_rate
