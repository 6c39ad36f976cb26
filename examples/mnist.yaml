# A net with 3.3 million parameters on MNIST's digits. Point data.dir at the four IDX files.
name: mnist
cluster: {workers: 2, shards: 1}
data:
  format: idx
  dir: ../../shared/data/mnist
  augment: {shift: 2}
model:
  layers:
    - conv: {filters: 32, kernel: 5, padding: same}
    - relu
    - max_pool: 2
    - conv: {filters: 64, kernel: 5, padding: same}
    - relu
    - max_pool: 2
    - flatten
    - dense: 1024
    - relu
    - dropout: 0.4
    - dense: 10
train:
  epochs: 8
  batch_size: 100
  optimizer: {type: adam, lr: 0.001}
  schedule: {type: linear, warmup_epochs: 0.5}
  consistency: async
  seed: 0
checks:
  tensorflow:loss: {aggregate: max, target: 0.0..1.0}
  tensorflow:accuracy: {aggregate: median, target: 0.99..1.0}
