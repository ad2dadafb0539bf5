# The short way in. CMake does the building; docs/development.md has the details.
SETUP ?= scripts/setup.sh
FUZZ_SECONDS ?= 300
GPU_PYTHON ?= python3

PYTEST = build/venv/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile
CTEST = ctest --output-on-failure --no-tests=error --parallel $(shell nproc) --test-dir
CONFIGURE = cmake -GNinja --log-level=WARNING -B

.PHONY: all demo test test-plain test-sanitize test-fuzz test-gpu bench corpus fuzz lint format clean
.PHONY: configure fuzzers
.NOTPARALLEL:

all: configure
	cmake --build build/release --target product

demo: all setup-demo
	bash examples/demo.sh

test: test-plain test-sanitize test-fuzz

test-plain: setup-test configure
	cmake --build build/release
	$(CTEST) build/release
	$(PYTEST)

test-sanitize: setup-test
	$(CONFIGURE) build/sanitize -DCUTRACER_SANITIZE=ON
	cmake --build build/sanitize
	$(CTEST) build/sanitize
	BUILD_UNDER_TEST=build/sanitize $(PYTEST)

test-fuzz: fuzzers
	scripts/fuzz.sh 3

# GPU_PYTHON needs pytest, PyTorch and Triton.
test-gpu: all
	$(GPU_PYTHON) -m pytest tests/gpu

bench: all
	$(GPU_PYTHON) bench/trace.py $(BENCH_OPTIONS)

corpus: all setup-test
	PYTHONPATH=tests build/venv/bin/python bench/rewrite.py $(CORPUS_OPTIONS)

fuzz: fuzzers
	scripts/fuzz.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint: setup-test setup-lint configure
	scripts/lint.sh

format: setup-lint
	scripts/lint.sh format

clean:
	rm -rf bin lib python/cutracer/vliw/*.so build/release build/sanitize build/fuzz

configure: setup-build
	$(CONFIGURE) build/release -DCUTRACER_OUTPUT_ROOT="$(CURDIR)"

fuzzers: setup-test
	$(CONFIGURE) build/fuzz -DCMAKE_C_COMPILER=clang -DCUTRACER_SANITIZE=ON -DCUTRACER_FUZZ=ON
	cmake --build build/fuzz --target fuzzers

setup-demo setup-test: setup-build
setup-build setup-demo setup-test setup-lint:
	@$(SETUP) $(@:setup-%=%)
