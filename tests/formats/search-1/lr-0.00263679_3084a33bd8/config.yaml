seed: 0
act: return
optim:
  lr: 0.002636794195017435
  wd: 0.0
