name: source
cluster:
  workers: 2
  shards: 2
  threads: 1
checkpoint:
  keep: 1
data:
  source: numbers
  count: 20
model:
  type: bag_of_words
  width: 3
train:
  epochs: 2
  batch_size: 5
  optimizer:
    type: adamw
    lr: 0.05
  consistency: sync
  precision: fp32
  device: cpu
