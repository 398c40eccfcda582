PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadgroup

.PHONY: install demo test test-slow lint bench bench-gpu

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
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
	$(BENCH).presets $(DATA)/psb-train build/bench
	$(BENCH).render $(DATA)/originals
	$(BENCH).colour pyrender $(DATA)/assets
	$(BENCH).cad $(DATA)/parts
	$(BENCH).encode $(DATA)/modelnet10
	$(BENCH).whole_run $(DATA)/modelnet10 build/bench/store
	$(BENCH).train_head build/bench/store
	$(BENCH).startup build/bench/store $(firstword $(MESHES))
	$(BENCH).serve mesh build/bench/store $(MESHES)
	$(BENCH).serve scale build/bench/store
	$(BENCH).large $(DATA)/modelnet10 build/bench
	$(BENCH).nightly build/bench
	$(BENCH).index
	$(BENCH).readers
	$(BENCH).scoring

bench-gpu: install
	$(BENCH).encode $(DATA)/modelnet10 --device cuda --shapes 2048
	$(BENCH).feed gpu $(DATA)/modelnet10
	$(BENCH).fine_tune $(DATA)/modelnet10
	$(BENCH).precision $(DATA)/modelnet10 $(DATA)/psb-train --device cuda --seeds 8
