name: small
cluster:
  workers: 3
  shards: 2
  threads: 1
data:
  format: idx
  dir: data
  augment:
    shift: 1
model:
  layers:
    - conv:
        filters: 6
        kernel: 3
        padding: same
    - batch_norm
    - relu
    - max_pool: 2
    - flatten
    - dense: 16
    - relu
    - dropout: 0.1
    - dense: 4
train:
  epochs: 4
  batch_size: 16
  optimizer:
    type: adam
    lr: 0.01
  consistency: sync
  device: cpu
eval:
  batch_size: 7
