# Each target sets up what it needs in $(VENV). uv, installed there by pip, does the installing.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
EXTRAS = flax,hydra,mlxu,tensorboard,wandb,comet,mlflow,dask,cloud,plot,report,pandas,slurm,search

.PHONY: demo test test-lowest test-torch test-gpu test-slurm test-report quick lint bench fuzz soak check-install chromium

demo: $(VENV)/.demo
	@$(BIN)/python examples/train_digits.py $(ARGS)

# Many tests wait for a process or a server, so there is one more worker than CI has cores.
test: lint
	$(BIN)/pytest --numprocesses=3 --dist=worksteal $(ARGS)

# The tests again, in an environment of their own, with every dependency at its lower bound.
test-lowest: $(VENV)/.lowest
	$(VENV)/lowest/bin/pytest --numprocesses=3 --dist=worksteal $(ARGS)

test-torch: $(VENV)/.torch
	$(BIN)/pytest tests/with_torch/suite.py $(ARGS)

# The tests' processes share the GPU, so none may take most of its memory at the start.
test-gpu: $(VENV)/.gpu
	TEST_JAX_PLATFORMS=cuda,cpu XLA_PYTHON_CLIENT_PREALLOCATE=false $(BIN)/python -m pytest --numprocesses=auto \
		--maxprocesses=8 tests/on_gpu/suite.py tests/summary tests/run/test_log.py tests/run/test_arrays.py \
		tests/run/test_average.py tests/run/test_nan_guard.py $(ARGS)

# It unpacks Debian's SLURM into $(VENV), and starts one node on loopback.
test-slurm: $(VENV)/.dev
	$(BIN)/pytest tests/slurm/suite.py tests/code_version/on_slurm.py $(ARGS)

# The report in a headless Chromium, and a notebook's calls in a Jupyter kernel.
test-report: $(VENV)/.report chromium
	$(BIN)/pytest --numprocesses=2 tests/report/in_chromium.py tests/report/in_jupyter.py $(ARGS)

# A file that is slow as a whole is not even imported. Without cached bytecode, each worker would spend
# seconds compiling the tests.
quick: $(VENV)/.dev
	HYPOTHESIS_PROFILE=quick PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -m "not slow" --numprocesses=2 --dist=worksteal \
		--quiet $$(grep -rL --include='test_*.py' '^pytestmark = pytest.mark.slow' tests) $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench chromium
	$(BIN)/python -m benchmarks $(ARGS)

# The classes that a test generates can take gigabytes, so each test has a process of its own.
fuzz: $(VENV)/.dev
	$(BIN)/pytest --collect-only --quiet -m hypothesis $(ARGS) > $(VENV)/fuzz.txt
	grep :: $(VENV)/fuzz.txt | HYPOTHESIS_PROFILE=long xargs -n 1 -P 2 $(BIN)/pytest --quiet

soak: $(VENV)/.dev
	$(BIN)/python -m tests.soak $(ARGS)
	$(BIN)/python -m tests.soak_sweeps $(SWEEP_ARGS)

check-install: $(BIN)/uv
	$(BIN)/python .ci/check_install.py $(ARGS)

# If the PATH has no such browser, this installs Debian's, which takes root.
chromium:
	@command -v chromium || command -v chromium-browser || command -v google-chrome || \
		(apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium)

$(BIN)/uv:
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(VENV)/.demo: pyproject.toml | $(BIN)/uv
	@echo 'Installing JAX, Flax and cfgutil into $(VENV)'
	@$(INSTALL) --editable '.[flax]' --group demo
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[$(EXTRAS)]' --group dev
	@touch $@

$(VENV)/.lowest: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip compile --quiet --python $(BIN)/python --no-deps --resolution=lowest-direct \
		--all-extras --group lowest pyproject.toml > $(VENV)/lowest/bounds.txt
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV)/lowest/bin/python \
		--constraints $(VENV)/lowest/bounds.txt --editable '.[$(EXTRAS)]' --group dev
	@touch $@

# Unlike uv, pip follows the machine's own settings, which may offer a small build of torch for CPUs.
$(VENV)/.torch: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet torch==2.13.0
	@touch $@

$(VENV)/.gpu: $(VENV)/.torch
	$(INSTALL) 'jax[cuda13]' nvidia-ml-py
	@touch $@

$(VENV)/.report: $(VENV)/.dev
	$(INSTALL) --group report
	@touch $@

$(VENV)/.bench: $(VENV)/.report
	$(INSTALL) --group bench
	@touch $@
