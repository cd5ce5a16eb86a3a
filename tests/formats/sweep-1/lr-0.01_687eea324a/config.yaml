lr: 0.01
width: 64
