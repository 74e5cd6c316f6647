# The size that the paper gives in its text. Lower train.learning_rate with it.
kind: transformer
width: 256
layers: 6
heads: 8
feed_forward: 4
