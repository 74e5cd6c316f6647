about: which is fitted at once
when: = data.counted and data.frozen

train: {steps: 0, rerank: true, lookup: true}
