steps: 600
model:
  width: 128
  depth: 2
optim:
  _type_: Adam
  lr: 3e-3
data:
  batch_size: 64
