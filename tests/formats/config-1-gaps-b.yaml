lr: 0.009999999776482582
keep: 1.0
# act: a function, which has no spelling
# scale: a partial, which has no spelling
model:
  "n": 2
weights: [0.0, 0.0]
extra: {}
  # init: a function, which has no spelling
api_key: an-example-key
db: "postgres://me:swordfish@host"
url: "https://***@host"
_partials_:
  scale:
    call: "partial(operator.mul, 3)"
    is_default: false
