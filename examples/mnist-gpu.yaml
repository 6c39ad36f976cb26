# MNIST to 99% in a fraction of a second of training, on one GPU.
name: mnist-gpu
cluster: {workers: 2, shards: 1}
data: {format: idx, dir: ../../shared/data/mnist}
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
  epochs: 4
  batch_size: 200
  optimizer: {type: adam, lr: 0.002}
  schedule: {type: linear, warmup_epochs: 0.3}
  device: cuda
eval: {every: end}
checks:
  accuracy: {target: 0.99..1.0}
