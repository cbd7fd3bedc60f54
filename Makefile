JOBS ?= $(shell nproc)
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
BUILD = cmake --build --preset release -j $(JOBS)

.PHONY: all setup demo test test-install test-arm sanitize fuzz lint bench clean
.NOTPARALLEL:

all: build/release/build.ninja
	$(BUILD) --target grille run_llama

setup:
	@scripts/setup

build/release/build.ninja: | setup
	cmake --preset release $(CMAKE_FLAGS)

.venv/ready: requirements-dev.txt | setup
	@echo "setup: installing PyTorch and transformers, the tests' references, into .venv (6 GB)."
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --no-compile -r requirements-dev.txt
	@touch $@

# Adds the Python module to the release build. It lands in python/grille, where the tests find it.
build/release/python-ready: build/release/build.ninja .venv/ready
	cmake --preset release -DGRILLE_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/.venv/bin/python
	@touch $@

demo: build/release/build.ninja
	$(BUILD) --target grille
	@scripts/demo

test: build/release/python-ready
	$(BUILD)
	OMP_WAIT_POLICY=passive ctest --preset release -j $(JOBS)
	OMP_WAIT_POLICY=passive .venv/bin/pytest -n $(JOBS) --dist worksteal

test-install: all
	PYTHON=$(PYTHON) scripts/test-install

sanitize: | setup
	@scripts/setup sanitize
	cmake --preset sanitize
	cmake --build --preset sanitize -j $(JOBS) --target unit_tests
	OMP_WAIT_POLICY=passive ctest --preset sanitize -j $(JOBS)

test-arm: | setup
	@scripts/setup test-arm
	scripts/test-arm

fuzz: | setup
	@scripts/setup sanitize
	cmake --preset fuzz
	cmake --build build/fuzz -j $(JOBS) --target fuzzer
	JOBS=$(JOBS) scripts/fuzz $(FUZZ_FLAGS)

lint: build/release/python-ready
	@scripts/setup lint
	scripts/lint

bench: build/release/python-ready
	$(BUILD) --target grille bench_attention _core
	PYTHONPATH=python .venv/bin/python benchmarks/run.py $(BENCH_FLAGS)

clean:
	rm -rf build
