about: since EM settles within so many steps of all rows
when: = data.generative and data.hmm_steps and not data.pcfg_steps
after: generative

schedule: in_order

train:
  # By gradient, a table's logits need a high rate and more steps.
  steps: = data.hmm_steps * (3 if estimator.kind == 'exact' else 1)
  learning_rate: = 0.3 if estimator.kind == 'exact' else default
  log_every: 1
