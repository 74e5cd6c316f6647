about: whose likelihood is exact, so that no rows need be held out
when: = data.generative

train: {hold_out: 0.0, validate_every: 1.0, keep: last, weight_decay: 0.0}
