PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench weights

demo: .venv/installed
	$(BIN)/upcause simulate --seed 1 --out out
	$(BIN)/upcause discover out/data.csv --out out

test: .venv/installed
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA is an optional folder of public data sets. SUITES picks among the benchmarks.
bench: .venv/installed .venv-peers/installed
	$(BIN)/python -m benchmarks $(SUITES) --peers .venv-peers/bin/python $(if $(DATA),--data "$(DATA)")

weights: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[training]"
	$(BIN)/python -m training

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	touch $@

.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement benchmarks/peers.txt
	touch $@
