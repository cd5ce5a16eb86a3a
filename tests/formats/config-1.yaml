lr: 1.0e-05
whole: 2.0
endless: .inf
text: "é $${x} \n"
marker: "\\???"
betas: [0.9, 0.95]
out: runs/a
color: RED
mode: "no"
"none": null
day: "2030-01-31"
seeds: [2, 10]
weights:
  2: 0.5
  10: 1.0
optim:
  _type_: Sgd
  momentum: 0.9
groups:
  - lr: 0.1
    wd: 0.0
loose:
  a.b: [true, "1"]
