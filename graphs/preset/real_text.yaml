about: on which likelihood alone finds no trees
when: = data.generative and model.kind == 'pcfg' and not model.compound and data.rare_words > 0.01
after: pcfg

model: {kind: pcfg, classes: 32, noise: 0.0, race: 600}
train: {steps: = model.race if model.classes else default}
