# Predicts clicks with a DeepFM. `troupe validate` checks this file, and `troupe run` trains it.
name: click

cluster:
  workers: 2                    # They compute gradients.
  shards: 1                     # They hold the embedding tables.

data:
  format: csv                   # Or tsv.
  train: views.csv              # From this file's folder. A glob or a folder works too.
  test: {fraction: 0.1}         # Or files, or {since: 2024-01-26} with a `time` column.

model:
  click:
    label: clicked              # A column of 0 and 1.
    features: [user, item]      # Columns of ids. Each gets an embedding table.
    # numbers: [price]          # Columns of numbers.
    width: 16
    layers: [dense: 64, relu]

tables:
  optimizer: {type: adagrad, lr: 0.05}
  min_count: 2                  # An id gets a row once it has been seen this often.

train:
  epochs: 2
  batch_size: 512

# checks:                       # If one fails, the exit status is 1.
#   auc: {target: 0.7..}
