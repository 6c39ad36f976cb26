# Classifies images. `troupe validate` checks this file, and `troupe run` trains it.
name: classifier

cluster:
  workers: 2                    # They compute gradients.
  shards: 1                     # They hold the parameters.

data:
  format: idx                   # MNIST's format.
  # The four files, from this file's folder. This path is Debian's dataset-fashion-mnist.
  dir: /usr/share/datasets/fashion-mnist
  augment: {flip: true}         # Also `shift`, in pixels.

model:
  layers:
    - conv: {filters: 32, kernel: 3, padding: same}
    - relu
    - max_pool: 2
    - conv: {filters: 64, kernel: 3, padding: same}
    - relu
    - max_pool: 2
    - flatten
    - dense: 128
    - relu
    - dropout: 0.3
    - dense: 10                 # One output for each class.
  loss: cross_entropy           # Or binary_cross_entropy, squared_error.

train:
  epochs: 5
  batch_size: 64                # Of one worker.
  optimizer: {type: adam, lr: 0.001}
  schedule: linear              # Or constant, cosine, step.
  consistency: async            # With sync, a run repeats exactly.

checks:                         # If one fails, the exit status is 1.
  accuracy: {target: 0.85..}
