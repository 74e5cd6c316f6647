about: which learn from text alone, so that no rows are held out
when: = data.generative

train: {hold_out: 0.0, validate_every: 1.0, keep: last, weight_decay: 0.0}
