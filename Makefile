PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadgroup

.PHONY: install demo test test-slow lint bench bench-gpu

.venv/has-vnn: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) .
	touch $@

.venv/has-tools: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) ".[dev]"
	touch $@ .venv/has-vnn

install: .venv/has-tools

demo: .venv/has-vnn
	$(BIN)/vnn demo

test: install
	$(PYTEST) -m "not slow"

test-slow: install
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# DATA holds modelnet10, originals, psb-train, assets and parts. See docs/performance.md.
BENCH := $(BIN)/python -m benchmarks
MESHES = $(wordlist 1,30,$(sort $(wildcard $(DATA)/originals/*/*/*.off)))

bench: install
	rm -rf build/bench && mkdir -p build/bench
	$(BENCH).user_script $(DATA)/psb-train
	$(BENCH).small_jobs $(DATA)/modelnet10
	$(BENCH).presets $(DATA)/psb-train build/bench
	$(BENCH).interfaces $(DATA)/modelnet10 build/bench
	$(BENCH).render $(DATA)/originals
	$(BENCH).colour pyrender $(DATA)/assets
	$(BENCH).cad $(DATA)/parts
	$(BENCH).encode $(DATA)/modelnet10
	$(BIN)/vnn run $(DATA)/modelnet10 --store build/bench/store
	$(BENCH).train_head build/bench/store
	$(BENCH).serve mesh build/bench/as-saved-default $(MESHES)
	$(BENCH).serve scale build/bench/store
	$(BENCH).nightly build/bench
	$(BENCH).index
	$(BENCH).readers
	$(BENCH).scoring

bench-gpu: install
	$(BENCH).encode $(DATA)/modelnet10 --device cuda --shapes 2048
	$(BENCH).feed gpu $(DATA)/modelnet10
	$(BENCH).fine_tune $(DATA)/modelnet10
