# Grammar induction: a PCFG learns from the round trip text-tree-text, summed over all trees.
languages:
  text: {}
  tree: {latent: {trees: text}}

corpora:
  main:
    source: {kind: sentences, count: 10000}
    divide: {test: 500, unpaired: {text: 1.0}}

model: pcfg
