seed: 0
act: return
optim:
  lr: 0.018834963325070612
  wd: 0.0
