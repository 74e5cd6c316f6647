about: whose restarts race on small batches, and whose best goes on as long again
when: = data.generative and data.pcfg_steps
after: generative

train: {steps: = 2 * data.pcfg_steps, longest: 30, batch_size: 8, buckets: 8, learning_rate: 0.005}
