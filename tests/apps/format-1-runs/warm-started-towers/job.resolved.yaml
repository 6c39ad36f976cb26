name: warm-started-towers
cluster:
  workers: 2
  shards: 2
  threads: 1
checkpoint:
  keep: 1
data:
  format: csv
  train: /data/inputs/tuesday.csv
  test: /data/inputs/test.csv
  cache: /data/cache
model:
  two_tower:
    width: 4
    user:
      history: 2
    item:
      features:
        column: tags
        split: "|"
      numbers: price
      layers:
        - dense: 4
eval:
  top_k: 2
train:
  epochs: 2
  batch_size: 3
  optimizer:
    type: adam
    lr: 0.05
  consistency: sync
  precision: fp32
  device: cpu
  warm_start: /data/monday
tables:
  optimizer:
    type: adagrad
    lr: 0.1
