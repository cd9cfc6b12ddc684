# `make demo` and `make test` need only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
PRODUCT := .venv/product-installed
READY := .venv/installed
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
RESOLVE := $(BIN)/uv pip compile --quiet --python $(BIN)/python --only-binary :all: --no-header --no-annotate
# `make test JOBS=0` stays in one process. Each process builds its own fixtures, so a file is not split between them.
JOBS ?= logical
PARALLEL := --numprocesses $(JOBS) --maxprocesses 8 --dist loadfile

.PHONY: demo test test-lowest test-install resolve fuzz gpu-test lint docs triton test-old-tritons libraries examples bench surface

demo: $(PRODUCT)
	$(BIN)/gfxlens analyze examples/built

test: $(READY)
	$(BIN)/pytest $(PARALLEL)

# The tests at the lowest versions that pyproject.toml allows. All else stays as in constraints.txt wherever it can,
# because uv prefers the versions in the file that it rewrites. Left out, since they hold our code against other
# programs and not against a dependency: Triton, which is not installed here and so may skip, the browser, the
# long comparisons with LLVM, and the first release, which has higher bounds.
LOWEST := build/lowest
AGAINST_OTHERS := tests/isa/test_decoder_libraries.py tests/isa/test_decoder_tables.py tests/binaries/test_real_libraries.py \
	tests/gate/test_upgrade.py tests/render/html
test-lowest: $(LOWEST)/installed
	CI= $(LOWEST)/bin/pytest $(PARALLEL) $(addprefix --ignore ,$(AGAINST_OTHERS))

$(LOWEST)/installed: $(READY)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(RESOLVE) pyproject.toml --extra cluster --extra mcp --resolution lowest-direct --no-deps > $(LOWEST)/bounds.txt
	cp constraints.txt $(LOWEST)/all.txt
	$(RESOLVE) pyproject.toml --extra test --constraint $(LOWEST)/bounds.txt --output-file $(LOWEST)/all.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --compile-bytecode --requirement $(LOWEST)/all.txt --editable .
	@cat $(LOWEST)/bounds.txt
	touch $@

# Installs the last commit as a user would, and runs it on a real library.
test-install: libraries
	$(BIN)/pytest tests_install

# Finds versions for gfxlens and its extras beside each of these, from metadata alone.
BESIDE ?= vllm==0.36.0 torch==2.10.0
resolve: $(READY)
	@for package in $(BESIDE); do \
		versions=$$(echo $$package | $(RESOLVE) - pyproject.toml --extra cluster --extra mcp --extra triton \
			--python-platform x86_64-manylinux_2_35) || exit; \
		echo "Beside $$package:" $$(echo "$$versions" | grep -E '^(numpy|polars|protobuf|torch|triton)=='); done

# Needs a GPU, and CuPy installed in .venv.
gpu-test: $(READY)
	$(BIN)/pytest tests_gpu

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/python scripts/update_docs.py

# Run at the commit that is released.
surface: $(READY)
	PYTHONPATH=tests $(BIN)/python -m release.surface > tests/release/$$(git rev-parse --short=7 HEAD).json

# Real Triton, for the tests of `gfxlens tune`: 300 MB to download.
triton: $(READY)
	$(INSTALL) triton

# Those tests again, with the oldest Triton that we support and with the last that lacks a linker: 1.2 GB in build/.
test-old-tritons: $(READY)
	for version in 3.2.0 3.4.0; do \
		test -d build/triton-$$version || $(BIN)/python -m pip install --quiet --disable-pip-version-check \
			--target build/triton-$$version triton==$$version setuptools==80.9.0 || exit; \
		PYTHONPATH=$(CURDIR)/build/triton-$$version $(BIN)/pytest tests/tune/test_tune_triton.py tests/tune/test_triton_*.py \
			|| exit; done

# Real libraries for the tests and benchmarks: 200 MB to download, 1.8 GB unpacked, outside the repository.
libraries: $(READY)
	$(BIN)/python scripts/fetch_libraries.py

# Rebuilds the committed example objects. Needs clang 22 and lld 22.
examples:
	$(MAKE) --always-make -C examples

# `make bench ONLY=kernels` runs one benchmark. Needs LLVM 22.
bench: libraries
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m bench $(ONLY)

# `make fuzz ONLY=listings SECONDS=60`. Needs LLVM 22. Faults are kept in build/fuzz/*/faults; SECONDS=0 replays them.
# Each harness runs in three rounds, because atheris leaks memory with every input.
fuzz: $(READY)
	test -d build/atheris || $(BIN)/python -m pip install --quiet --target build/atheris atheris==3.0.0
	for harness in $(or $(ONLY),containers objects decoder values listings profiles traces texts); do \
		for round in 1 2 3; do PYTHONPATH=build/atheris $(BIN)/python -m fuzz $$harness build/fuzz \
			$$(( ($(or $(SECONDS),600) + 2) / 3 )) || exit; done; done
	@find build/fuzz -name '*.txt'

$(PRODUCT): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

$(READY): $(PRODUCT)
	$(INSTALL) --editable '.[dev]'
	touch $@
