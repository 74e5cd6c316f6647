about: which takes few and gentle steps on a pretrained model
when: = data.adapted and not data.frozen
after: [pairs, pretrained]

let: {pair_pace: 1.1, text_pace: 0.9}

schedule: {keep: 0.6}  # only pairs teach the rare words

train:
  learning_rate: = data.pretrained_rate
  weight_decay: 0.0
  label_smoothing: 0.0
  buckets: 4
  validate_rows: 100  # each takes long
  validate_every: 0.5
