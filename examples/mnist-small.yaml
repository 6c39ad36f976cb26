# A LeNet-style net on MNIST's digits. Point data.dir at the four IDX files.
name: mnist-small
cluster: {workers: 2, shards: 1}
data:
  format: idx
  dir: ../../shared/data/mnist
  augment: {shift: 1}
model:
  layers:
    - conv: {filters: 20, kernel: 5}
    - relu
    - max_pool: 2
    - conv: {filters: 50, kernel: 5}
    - relu
    - max_pool: 2
    - flatten
    - dense: 500
    - relu
    - dense: 10
train:
  epochs: 10
  batch_size: 64
  optimizer: {type: sgd, lr: 0.02, momentum: 0.9}
  schedule: {type: linear, warmup_epochs: 0.5}
  consistency: async
  seed: 0
