# A click model, on the data that examples/generate-shop makes up. For Criteo's logs, use
#   format: tsv, columns: [label, I1..I13, C1..C26], numbers: I1..I13, features: C1..C26
name: clicks
data:
  format: csv
  train: shop/views.csv
  time: day
  test: {since: 2024-01-26}
  validation: {since: 2024-01-23}
model:
  click:
    label: clicked
    width: 16
    features: [user, item, country, brand, {column: tags, split: "|"}]
    numbers: price
    layers: [dense: 64, relu]
tables:
  optimizer: {type: adagrad, lr: 0.05}
  min_count: 3
train: {epochs: 10, batch_size: 512}
eval: {patience: 2}
checks:
  auc: {target: 0.7..}
