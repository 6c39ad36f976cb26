name: default-optimizer
cluster:
  workers: 2
  shards: 2
  threads: 1
checkpoint:
  keep: 1
data:
  format: csv
  train: /data/inputs/monday.csv
  time: time
  test:
    fraction: 0.3
  cache: /data/cache
model:
  click:
    label: clicked
    width: 4
    features:
      - user
      - item
train:
  epochs: 2
  batch_size: 4
  optimizer:
    type: adam
  consistency: sync
  precision: fp32
  device: cpu
