# The short way in. CMake does the building; docs/internals/development.md has the details.
SETUP ?= scripts/setup.sh
FUZZ_SECONDS ?= 300
FUZZ_OPTIMIZE ?= -O2 -g
GPU_PYTHON ?= python3
PREFIX ?= /usr/local

# More workers than a small machine has cores, since many tests wait for a deadline.
PYTEST = build/venv/bin/python -m pytest --numprocesses 4 --dist loadfile
CTEST = ctest --output-on-failure --no-tests=error --parallel $(shell nproc) --test-dir
CONFIGURE = cmake -GNinja --log-level=WARNING -B

.PHONY: all demo test test-plain test-sanitize test-fuzz test-gpu bench corpus fuzz lint format clean
.PHONY: install wheel test-install test-threads configure fuzzers bench-check
.NOTPARALLEL:

all: configure
	cmake --build build/release --target product

install: all
	cmake --install build/release --strip --prefix "$(PREFIX)"

wheel: setup-wheel
	build/venv/bin/python -m build --wheel --outdir dist

demo: all setup-demo
	bash examples/demo.sh

test: test-plain test-sanitize test-threads test-fuzz

test-plain: setup-test configure
	cmake --build build/release
	$(CTEST) build/release
	$(PYTEST)

test-sanitize: setup-test
	$(CONFIGURE) build/sanitize -DCUTRACER_SANITIZE=ON -DCUTRACER_OPTIMIZE="-O1 -g1"
	cmake --build build/sanitize
	$(CTEST) build/sanitize
	BUILD_UNDER_TEST=build/sanitize $(PYTEST)

test-threads: setup-test all
	$(CONFIGURE) build/threads -DCUTRACER_SANITIZE_THREADS=ON -DCUTRACER_OPTIMIZE="-Og -g1"
	cmake --build build/threads --target injected_library standin_cupti standin_fast_clock
	BUILD_UNDER_TEST=build/threads $(PYTEST) -m threads tests/inject

# In so short a run, optimising the targets would take longer than fuzzing them.
test-fuzz: FUZZ_OPTIMIZE = -O0 -g1
test-fuzz: fuzzers
	scripts/fuzz.sh 3

# Builds the package from nothing, in each way that pip can.
test-install: setup-test all
	build/venv/bin/python -m pytest tests/install

# GPU_PYTHON needs pytest, PyTorch and Triton.
test-gpu: all
	cmake --build build/release --target count_issued
	$(GPU_PYTHON) -m pytest tests/gpu

bench: all
	$(GPU_PYTHON) bench/trace.py $(BENCH_OPTIONS)

bench-check: all
	$(GPU_PYTHON) bench/check.py

corpus: all setup-test
	PYTHONPATH=tests/helpers build/venv/bin/python bench/rewrite.py $(CORPUS_OPTIONS)

fuzz: fuzzers
	scripts/fuzz.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint: setup-test setup-lint configure
	scripts/lint.sh

format: setup-lint
	scripts/lint.sh format

clean:
	rm -rf bin lib dist build/release build/sanitize build/threads build/fuzz build/tool-cache
	find python -name '*.so' -delete

configure: setup-build
	$(CONFIGURE) build/release -DCUTRACER_OUTPUT_ROOT="$(CURDIR)"

fuzzers: setup-test
	$(CONFIGURE) build/fuzz -DCMAKE_C_COMPILER=clang -DCUTRACER_SANITIZE=ON -DCUTRACER_FUZZ=ON \
	    -DCUTRACER_OPTIMIZE="$(FUZZ_OPTIMIZE)"
	cmake --build build/fuzz --target fuzzers

setup-demo setup-test setup-wheel: setup-build
setup-build setup-demo setup-test setup-wheel setup-lint:
	@$(SETUP) $(@:setup-%=%)
