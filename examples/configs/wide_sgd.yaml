_base_: base.yaml
model:
  width: 256
optim:
  _type_: Sgd
  lr: 0.1
