name: click
cluster:
  workers: 2
  shards: 2
  threads: 1
checkpoint:
  keep: 1
data:
  format: csv
  train: /data/inputs/monday.csv
  test: /data/inputs/test.csv
  cache: /data/cache
model:
  click:
    label: clicked
    width: 4
    features:
      - user
      - item
      - column: tags
        split: "|"
        pool: sum
    numbers: price
    layers:
      - dense: 4
      - tanh
tables:
  optimizer:
    type: ftrl
  min_count: 2
train:
  epochs: 2
  batch_size: 4
  optimizer:
    type: adam
    lr: 0.05
  consistency: sync
  precision: fp32
  device: cpu
