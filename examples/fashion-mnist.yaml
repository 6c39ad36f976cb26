# The demo: Zalando Research's Fashion-MNIST, from Debian's package dataset-fashion-mnist.
name: fashion-mnist
cluster: {workers: 2, shards: 1}
data:
  format: idx
  dir: /usr/share/datasets/fashion-mnist
  augment: {flip: true}
model:
  layers:
    - conv: {filters: 32, kernel: 3, padding: same}
    - relu
    - max_pool: 2
    - conv: {filters: 64, kernel: 3, padding: same}
    - relu
    - max_pool: 2
    - flatten
    - dense: 256
    - relu
    - dropout: 0.4
    - dense: 10
train:
  epochs: 12
  batch_size: 100
  optimizer: {type: adamw, lr: 0.002, weight_decay: 0.05}
  schedule: {type: linear, warmup_epochs: 0.5}
  consistency: async
  seed: 0
checks:
  accuracy: {target: 0.91..}
