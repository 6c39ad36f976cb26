# Learns which items go together, from lines of `user item item ...`. These paths are those of the
# Gowalla split that LightGCN and the BARS benchmark use.
name: two-tower
cluster: {workers: 2, shards: 1}
data:
  format: lists
  train: ../../shared/data/gowalla/train.txt.gz
  test: ../../shared/data/gowalla/test.txt.gz
model:
  two_tower:
    width: 256
    # A user is the mean of their items. A row of their own would overfit on sparse data.
    user: {id: 0, history: 16}
    temperature: 0.08
tables:
  optimizer: {type: adagrad, lr: 0.15}
train:
  epochs: 6
  schedule: linear
eval: {every: 2, top_k: 20}
