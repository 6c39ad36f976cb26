name: step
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
eval:
  metrics: mean_score
train:
  epochs: 2
  batch_size: 5
  optimizer:
    type: adagrad
    lr: 0.5
  consistency: sync
  precision: fp32
  device: cpu
