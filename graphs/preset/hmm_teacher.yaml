about: in which the other edges learn from the hmm once it has settled
when: = data.hmm_steps and (data.pcfg_steps or not data.generative)

schedule:
  shift_at: = 2 * data.hmm_steps * (3 if estimator.kind == 'exact' else 1)
  shift_over: 0
  keep: = none if data.rows else 0
