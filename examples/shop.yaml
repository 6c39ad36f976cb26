# A two-tower model with side features, on the data that examples/generate-shop makes up.
name: shop
data:
  format: csv
  train: shop/purchases.csv
  items: shop/items.csv
  time: day
  test: {last: 1}
  validation: {last: 1}
model:
  two_tower:
    width: 32
    user: {id: 0, history: 16, features: country}
    item:
      features: [brand, {column: tags, split: "|"}]
    temperature: 0.15
train: {epochs: 50, batch_size: 512}
eval: {top_k: [5, 20], patience: 3}
checks:
  recall@20: {target: 0.3..}
