# Learns a vector for each user and item, from a log of what users chose.
# `troupe validate` checks this file, and `troupe run` trains it.
name: two-tower

cluster:
  workers: 2                    # They compute gradients.
  shards: 1                     # They hold the embedding tables.

data:
  format: csv                   # Or tsv, lists, npy.
  train: interactions.csv       # With the columns `user` and `item`; from this file's folder.
  test: {last: 1}               # Each user's last row. Or files, or {fraction: 0.1}.
  # time: timestamp             # The column that says which rows are last.

model:
  two_tower:
    width: 64
    user: {column: user, history: 16}   # Adds the mean of 16 of the user's items.
    item: {column: item}                # Also `features: [brand, ...]`.
    temperature: 0.1

tables:
  optimizer: {type: adagrad, lr: 0.1}

train:
  epochs: 10
  batch_size: 1024              # The batch's other items are a sample's negatives.

eval:
  top_k: [10, 20]

# checks:                       # If one fails, the exit status is 1.
#   recall@20: {target: 0.1..}
