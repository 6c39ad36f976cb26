name: onnx-shared-bias
cluster:
  workers: 2
  shards: 2
  threads: 1
checkpoint:
  keep: 1
data:
  format: npy
  train_images: /data/inputs/train_images.npy
  train_labels: /data/inputs/train_labels.npy
  test_images: /data/inputs/test_images.npy
  test_labels: /data/inputs/test_labels.npy
model:
  onnx: /data/inputs/shared.onnx
train:
  epochs: 2
  batch_size: 8
  optimizer:
    type: sgd
    lr: 0.1
    momentum: 0.9
  consistency: sync
  precision: fp32
  device: cpu
