PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint

setup: .venv/ready

# llama.cpp is compiled here, for this machine's vector instructions. That takes a few minutes.
# Checks need bubblewrap, which is fetched if it is missing and micromamba is at hand.
.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[dev]"
	command -v bwrap >/dev/null || ! command -v micromamba >/dev/null || [ "$$(uname)" != Linux ] || \
		{ micromamba create --quiet --yes --prefix "$(CURDIR)/.venv/bubblewrap" -c conda-forge bubblewrap \
		&& ln -sf ../bubblewrap/bin/bwrap $(BIN)/bwrap; }
	touch $@

demo: setup
	$(BIN)/python examples/demo.py

test: setup
	$(BIN)/pytest $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
