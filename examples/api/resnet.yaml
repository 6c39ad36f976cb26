data: {dir: /usr/share/datasets/fashion-mnist, augment: {flip: true}}
model: {type: resnet, width: 16}
train:
  epochs: 3
  optimizer: {type: adamw, lr: 0.003}
  schedule: linear
checks:
  accuracy: {target: 0.88..}
