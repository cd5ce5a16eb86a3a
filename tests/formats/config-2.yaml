_format_: 2
lr: 0.1
init: ???
db: ???
_left_out_:
  init: "jax.normal.init(stddev=1.0)"
  db: "postgres://me:***@host/runs"
  act: "lambda x: x * 2"
