# A manifest of IBM's FfDL, with the model of its Fashion-MNIST sample as `model`, `data` and `train`.
name: ffdl-fashion-mnist
description: Three convolutional blocks on Fashion-MNIST
version: "1.0"
cpus: 1
gpus: 0
memory: 2Gb
learners: 3     # One shard and two workers.

# For S3, write `type: mount_cos`, and a connection with auth_url, user_name and password.
data_stores:
  - id: debian-datasets
    type: mount_volume
    training_data: {container: fashion-mnist}
    connection: {path: /usr/share/datasets}

evaluation_metrics:
  type: tensorboard
  in: "$JOB_STATE_DIR/logs/tb/test"

data: {format: idx, dir: $DATA_DIR}
model:
  layers:
    - conv: {filters: 32, kernel: 3}
    - relu
    - max_pool: 2
    - dropout: 0.4
    - conv: {filters: 64, kernel: 3}
    - relu
    - max_pool: 2
    - dropout: 0.4
    - conv: {filters: 128, kernel: 3}
    - relu
    - max_pool: 2
    - dropout: 0.4
    - flatten
    - dense: 128
    - relu
    - dropout: 0.4
    - dense: 10
train:
  epochs: 30
  batch_size: 128
  optimizer: adam
checks:
  tensorflow:accuracy: {target: 0.86..}
