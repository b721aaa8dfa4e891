PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --quiet

.PHONY: demo test lint wheel integrations results bench

demo: .venv/installed
	$(BIN)/python train.py --env AHT-v0
	$(BIN)/python evaluate.py --env AHT-v0

# Many tests start a process, and each would compile the packages again where Python writes no bytecode.
test: .venv/installed
	$(BIN)/python -m compileall -q ahtenv agents
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy ahtenv agents
	$(BIN)/lint-imports --no-cache

# Installs the wheel outside the checkout, and runs its commands there.
wheel: .venv/installed
	.ci/wheel

integrations: .venv/installed
	$(BIN)/python $(INSTALL) -e ".[integrations]"
	$(BIN)/python -m pytest -q -s -m integration

# Runs both suites, and rewrites their reference results and their tables in the docs.
results: .venv/installed
	$(BIN)/python benchmarks/results.py

bench: .venv/installed
	$(PYTHON) -m venv build/peers
	build/peers/bin/python -m pip install --quiet jax pomdp-py
	$(BIN)/python benchmarks/speed.py --peers build/peers/bin/python

.venv/installed: pyproject.toml
	$(if $(shell $(PYTHON) -c 'import sys; print("ok" * (sys.version_info >= (3, 15)))'),,$(error ahtenv needs Python 3.15 or later, and $(PYTHON) is not. Name one with: make PYTHON=python3.15))
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) -e ".[dev]"
	touch $@
