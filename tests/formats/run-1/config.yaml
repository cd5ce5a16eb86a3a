steps: 4
optim:
  lr: 0.001
