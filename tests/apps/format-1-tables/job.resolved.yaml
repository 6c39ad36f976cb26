name: format-1-tables
cluster:
  workers: 2
  shards: 2
data:
  format: csv
  train: log.csv
  test:
    last: 1
model:
  two_tower:
    width: 4
    user:
      history: 2
    item:
      features:
        column: tags
        split: "|"
      layers:
        - dense: 4
tables:
  min_count: 4
train:
  epochs: 3
  batch_size: 4
  device: cpu
eval:
  top_k: 1
  keep_best: recall@1
checkpoint:
  keep: 1
