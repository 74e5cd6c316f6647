kind: transformer
width: 64
layers: 2
