# Every target sets up what it needs in .venv. It takes Python 3.11 or later and a C++17 compiler.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
SOURCES := CMakeLists.txt pyproject.toml \
  $(shell find cmake cpp/bindings cpp/include cpp/src python -type f -not -name '*.pyc')
CPP_FILES = $(shell find cpp examples -name '*.[ch]pp' -not -path '*/build/*')
STUB := python/rmtfast/_core.pyi

.PHONY: demo test lint format stub docs bench dashboard compare clean

demo: .venv/.rmtfast
	$(BIN)/rmtfast analyze
	@echo
	$(BIN)/rmtfast predict --intercept --simulate 10

test: .venv/.rmtfast .venv/.extras
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/.rmtfast .venv/.extras .venv/.linters
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)

format: .venv/.linters
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CPP_FILES)

# The extension's type stub follows the bindings. A test fails when it lacks a name.
stub: .venv/.rmtfast .venv/.linters
	$(BIN)/pybind11-stubgen rmtfast._core -o build/stub --ignore-all-errors
	cp build/stub/rmtfast/_core.pyi $(STUB)

docs: .venv/.docs
	PATH="$(CURDIR)/$(BIN):$$PATH" mkdocs build
	@echo "Open build/site/index.html"

bench: .venv/.rmtfast .venv/.extras
	-$(INSTALL) --group peers
	$(BIN)/python -m pytest benchmarks --benchmark-autosave $(ARGS)

dashboard: .venv/.rmtfast .venv/.extras
	$(BIN)/python benchmarks/dashboard.py -o build/dashboard.html

compare: .venv/.rmtfast .venv/.extras
	$(BIN)/python benchmarks/compare.py $(OLD) $(NEW)

clean:
	rm -rf .venv build dist

# The build tools stay in .venv, so that a change recompiles only what it touches.
.venv/.tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) "pip>=25.1"
	$(BIN)/python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb")); \
	  print(*project["build-system"]["requires"], sep="\n")' > .venv/build.txt
	$(INSTALL) cmake ninja -r .venv/build.txt
	touch $@

.venv/.rmtfast: .venv/.tools $(SOURCES)
	@echo "Compiling rmtfast, which takes a few minutes the first time"
	PATH="$(CURDIR)/$(BIN):$$PATH" $(INSTALL) --no-build-isolation '.[table]'
	touch $@

.venv/.extras: .venv/.tools
	$(BIN)/python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb")); \
	  print(*sum(project["project"]["optional-dependencies"].values(), []), sep="\n")' > .venv/extras.txt
	$(INSTALL) -r .venv/extras.txt --group test --group bench
	touch $@

.venv/.linters: .venv/.tools
	$(INSTALL) --group lint
	touch $@

.venv/.docs: .venv/.tools
	$(INSTALL) --group docs
	touch $@
