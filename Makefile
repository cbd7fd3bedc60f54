JOBS ?= $(shell nproc)
export JOBS
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
BUILD = cmake --build --preset release -j $(JOBS)

.PHONY: all setup demo test wheel test-wheel test-install test-conda test-arm sanitize fuzz lint bench clean without-python
.NOTPARALLEL:

all: build/release/build.ninja
	$(BUILD) --target grille run_llama

setup:
	@scripts/setup

build/release/build.ninja: | setup
	cmake --preset release $(CMAKE_FLAGS)

# Once .venv is deleted, the build goes on without the Python module.
ifeq ($(wildcard .venv/ready build/release/python-ready),build/release/python-ready)
all demo: without-python
endif
without-python:
	cmake --preset release -DGRILLE_PYTHON=OFF
	@rm build/release/python-ready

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

wheel: | setup
	@scripts/setup wheel
	CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$(CURDIR) CCACHE_DEPEND=1 $(PYTHON) scripts/make-wheels

test-wheel: wheel .venv/ready
	@scripts/setup test-wheel
	scripts/test-wheel

test-conda: | setup
	scripts/test-conda current least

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
	scripts/fuzz $(FUZZ_FLAGS)

lint: build/release/python-ready
	@scripts/setup lint
	scripts/lint

.venv/bench-ready: benchmarks/requirements.txt .venv/ready
	@echo "setup: compiling llama.cpp, a peer, for this processor. That takes minutes."
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) CMAKE_ARGS=-DLLAVA_BUILD=OFF .venv/bin/pip install --quiet -r $<
	.venv/bin/pip uninstall --quiet --yes openvino-telemetry
	@touch $@

bench: build/release/python-ready .venv/bench-ready
	$(BUILD) --target grille bench_attention bench_products _core _engine
	PYTHONPATH=python .venv/bin/python benchmarks/run.py $(BENCH_FLAGS)

# The manual as a site, in build/site. It needs no build of grille, and fails on a broken link.
.PHONY: docs reference
build/docs-venv/ready: requirements-docs.txt | setup
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile -r $<
	@touch $@

docs: build/docs-venv/ready
	@mkdir -p build/manual
	@ln -sf $(addprefix ../../,README.md LICENSE docs examples) build/manual/
	NO_MKDOCS_2_WARNING=1 PATH=$(CURDIR)/build/docs-venv/bin:$$PATH mkdocs build
	@echo "docs: to read it with its search, run $(PYTHON) -m http.server --bind localhost --directory build/site"

reference: all
	for page in flags recipe; do build/release/bin/grille --reference $$page >docs/reference/$$page.md; done

clean:
	rm -rf build

# GPU_PYTHON must have PyTorch and transformers. Nothing is downloaded, and nothing is installed into it.
GPU_PYTHON ?= python3
.PHONY: gpu-check test-gpu-route
gpu-check:
	@set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	$(GPU_PYTHON) -m pip install --quiet --no-index --no-deps --find-links dist --only-binary :all: --target "$$folder" grille \
	  || { echo "gpu-check: no wheel in dist/ fits $(GPU_PYTHON), or it has no pip. make wheel builds them." >&2; exit 2; }; \
	PYTHONPATH="$$folder" $(GPU_PYTHON) -m grille.gpu_check $(GPU_CHECK_FLAGS)

# The long form of the GPU route's tests, in Triton's interpreter.
test-gpu-route: build/release/python-ready
	$(BUILD) --target _core _engine
	PYTHONPATH=python .venv/bin/python tests/support/interpreted.py every_form random_problems
	PYTHONPATH=python .venv/bin/python -m grille.gpu_check --rehearse --out build/gpu-check.json

# share_prefixes on a tiny model of every causal architecture in transformers.
.PHONY: test-zoo
test-zoo: build/release/python-ready
	$(BUILD) --target _core _engine
	OMP_NUM_THREADS=1 PYTHONPATH=python .venv/bin/python tests/support/sharing_sweep.py $(ZOO)

# The newest transformers and what it needs lie beside .venv, whose own is the oldest that grille supports.
NEWEST_VERSION ?= 5.27.1
NEWEST = build/transformers-$(NEWEST_VERSION)
$(NEWEST): | .venv/ready
	.venv/bin/pip install --quiet --no-compile --target $@ transformers==$(NEWEST_VERSION) numpy==$$(.venv/bin/python -c 'import numpy; print(numpy.__version__)')

# Audits a tiny model of every text architecture, in both. It goes on from the results in build/zoo.
.PHONY: zoo test-newest
zoo: build/release/python-ready $(NEWEST)
	$(BUILD) --target _core _engine
	@mkdir -p build/zoo
	PYTHONPATH=python .venv/bin/python tests/support/audit_sweep.py build/zoo/oldest.jsonl $(ZOO)
	PYTHONPATH=python:$(NEWEST) .venv/bin/python tests/support/audit_sweep.py build/zoo/$(NEWEST_VERSION).jsonl $(ZOO)
	.venv/bin/python tests/support/zoo_page.py docs/zoo.md build/zoo/oldest.jsonl build/zoo/$(NEWEST_VERSION).jsonl

test-newest: build/release/python-ready $(NEWEST)
	$(BUILD) --target grille _core _engine
	OMP_WAIT_POLICY=passive PYTHONPATH=$(NEWEST) .venv/bin/pytest -n $(JOBS) --dist worksteal tests/python/transformers tests/python/audit
