kind: transformer
width: 32
layers: 1
heads: 2
