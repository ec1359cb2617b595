PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
WORKERS ?= 2
ifndef SEED
SEED := $(shell date +%s)
endif

.PHONY: run bench test test-cuda accuracy fuzz portability sanitize gpu-check lint build format clean

# Sets everything up, then prints the founding ops' error and speed beside their peers'.
run: build
	$(BIN)/python -m benchmarks

# Times every kind of op through every interface. SEED repeats a run.
bench: build
	$(BIN)/python -m benchmarks.sweep --seed $(SEED) $(OPTIONS)

# A file's tests share what they build, so each file goes to one worker.
test: build
	$(BIN)/python -m pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder

# `test` compiles most ops' GPU kernels for one dtype. This takes every dtype and every derivative.
test-cuda: build
	OPSMITH_TEST_EVERY_KERNEL=1 $(BIN)/python -m pytest tests/cuda

# Sweeps the built-in functions, and writes docs/accuracy.md. It skips what has not changed.
accuracy: build
	$(BIN)/python -m benchmarks.accuracy --save --stride 1 --samples 4000 \
		--jobs $(shell getconf _NPROCESSORS_ONLN)
	$(BIN)/python -m benchmarks.accuracy.page

# Gives the generator mutated schemas, random bodies, and input past its limits. SEED repeats a run.
fuzz: build
	$(BIN)/python -m fuzzing --seed $(SEED)
	$(BIN)/python -m fuzzing.limits
	OPSMITH_TEST_SEED=$(SEED) $(BIN)/python -m pytest -k "random_bodies or typed_bodies"

# Installs other compilers, emulators and Pythons, and runs the matrix of docs/portability.md.
portability: build
	$(BIN)/python -m portability --install $(OPTIONS)

# Builds the core and the tests' kernels under each of GCC's sanitizers, and runs the tests on them.
sanitize: build
	$(BIN)/python -m sanitizers $(OPTIONS)

# On a machine with a GPU: builds, tests and benchmarks with the packages that $(PYTHON) has.
gpu-check:
	$(PYTHON) -m benchmarks.gpu_check

# Renders and compiles whatever is stale.
build: $(VENV)/installed
	$(BIN)/python setup.py -q build_ext --inplace

PRINT_BUILD_REQUIREMENTS = import sys, tomllib; \
	print(*tomllib.load(sys.stdin.buffer)["build-system"]["requires"], sep="\n")

# The build is not isolated, so that `make build` finds the same headers and has nothing to redo.
$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -c '$(PRINT_BUILD_REQUIREMENTS)' < $< > $(VENV)/build-requirements.txt
	$(BIN)/python -m pip install -q -r $(VENV)/build-requirements.txt
	$(BIN)/python -m pip install -q --no-build-isolation -e ".[dev]"
	touch $@

PROGRAMS = examples $(filter-out codegen/,$(dir $(wildcard */__main__.py)))
CPP_FILES = $(shell find runtime tests $(PROGRAMS) -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')
TYPED = build/typed/opsmith

# mypy and import-linter need the package in its installed shape, so they read a copy.
lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(TYPED) && mkdir -p $(TYPED)
	cp -R runtime/* codegen kernels $(TYPED)
	cd $(dir $(TYPED)) && $(abspath $(BIN))/lint-imports --no-cache --no-logo $(CURDIR)/.importlinter
	$(BIN)/mypy $(TYPED) $(PROGRAMS) setup.py
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)

format: $(VENV)/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CPP_FILES)

clean:
	git clean -fdXq build generated runtime
