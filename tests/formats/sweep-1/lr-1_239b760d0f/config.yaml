lr: 1.0
width: 64
