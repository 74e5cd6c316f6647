about: whose error soon stops falling
when: = data.generative and model.kind == 'autoencoder'
after: generative

train: {steps: 2000, longest: 30, buckets: 8}
