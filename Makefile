PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo test lint bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/vnn demo

test: install
	$(BIN)/python -m pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# DATA is a folder of meshes, such as part of ModelNet10.
bench: install
	$(BIN)/python -m benchmarks.render $(DATA)
	$(BIN)/python -m benchmarks.encode $(DATA)
	$(BIN)/python -m benchmarks.readers
	$(BIN)/python -m benchmarks.scoring
