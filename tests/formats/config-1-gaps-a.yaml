lr: 0.009999999776482582
keep: 1.0
# act: a function, which has no spelling
# scale: a partial, which has no spelling
# model: a Model, which has no spelling
# weights: a ndarray, which has no spelling
extra: {}
  # init: a function, which has no spelling
api_key: an-example-key
db: "postgres://me:swordfish@host"
url: "https://an-example-token@host"
