about: for sentences whose rare words only pairs can teach
when: = data.ordinary and data.subwords and model.kind == 'transformer'
after: sentences

schedule: {keep: 0.6}
estimator: {revise: 0}  # a few proposals for a sentence hold no better one

train:
  learning_rate: = 0.012 if train.optimizer == 'muon' else default
  after_pairs: 0.33
