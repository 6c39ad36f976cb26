data: {dir: /usr/share/datasets/fashion-mnist}
model: {layers: [flatten, dense: 128, relu, dense: 10]}
train:
  epochs: 2
  optimizer: {type: lion, lr: 0.0003, beta1: 0.9}
  schedule: linear
eval: {metrics: [top2]}
checks:
  top2: {target: 0.94..}
