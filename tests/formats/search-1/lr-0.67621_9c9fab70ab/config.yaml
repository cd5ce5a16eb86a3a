seed: 0
act: return
optim:
  lr: 0.6762095212206095
  wd: 0.0
