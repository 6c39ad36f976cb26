name: optimizer-and-actors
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
  type: counter
  deadline_ms: 60000
tables:
  optimizer:
    type: count
    lr: 1
eval:
  metrics: mean_score
actors:
  - type: scout
    on: worker 1
  - type: boss
    last: 3
train:
  epochs: 2
  batch_size: 5
  optimizer:
    type: count
    dense: true
    lr: 1
  consistency: sync
  precision: fp32
  device: cpu
