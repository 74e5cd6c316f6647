kind: transformer
width: 128
layers: 3
