# Trains a model that was exported from PyTorch or Keras, from its weights.
# `troupe validate` checks this file, and `troupe run` trains it.
name: onnx

cluster:
  workers: 2                    # They compute gradients.
  shards: 1                     # They hold the parameters.

data:
  format: npy                   # Or idx, with `dir`. Paths start from this file's folder.
  train_images: train_x.npy     # In the shape that the model takes, or with the channels last.
  train_labels: train_y.npy     # A class number for each sample.
  test_images: test_x.npy       # Bytes are divided by 255.
  test_labels: test_y.npy

model:
  onnx: model.onnx
  loss: cross_entropy           # Or binary_cross_entropy, squared_error.
  # freeze: [conv1, layer1]     # Initializers that do not learn, by name or up to a dot.

train:
  epochs: 5
  batch_size: 64                # Of one worker.
  optimizer: {type: adam, lr: 0.001}
