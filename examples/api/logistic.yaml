data: {source: messages, count: 50000}
model: logistic
train:
  epochs: 2
  batch_size: 256
  optimizer: {type: adagrad, lr: 0.3}
checks:
  accuracy: {target: 0.93..}
