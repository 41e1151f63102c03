PYTHON ?= python3
BIN := .venv/bin
OLDEST ?= build/oldest

.PHONY: demo test lint docs oldest bench

demo: .venv/.run
	$(BIN)/python docs/demo.py

# Many tests start a process of their own, which would compile the package again without cached bytecode.
test: .venv/.dev
	OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.docs
	$(BIN)/python -m sphinx --quiet --fail-on-warning --nitpicky --fresh-env --conf-dir docs . build/site

# The libraries that users install are held at their lower bounds, and the test tools are the newest that fit.
# Old libraries call what new ones have deprecated, so those warnings are let through.
oldest: .venv/.dev
	$(PYTHON) -m venv --clear $(OLDEST)
	$(BIN)/uv pip compile --quiet --python $(OLDEST) --resolution lowest-direct --no-deps pyproject.toml \
		--extra paganda --extra patrol --extra plots --extra tables > $(OLDEST)/bounds.txt
	$(BIN)/uv pip install --quiet --python $(OLDEST) --constraints $(OLDEST)/bounds.txt --compile-bytecode \
		--editable ".[test]"
	$(OLDEST)/bin/python -m pytest -q -W ignore::DeprecationWarning

bench: .venv/.dev
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/.run

.venv/.docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[docs]"
	touch $@ .venv/.run
