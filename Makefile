PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
OUT ?= brenier-demo/examples
PIP_INSTALL := -m pip install --quiet --only-binary :all:
HAS_VERSION := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(PYTHON_VERSION)")'

.PHONY: demo examples test lint bench check-python

demo: $(VENV)/.base  ## Train a Brenier GAN and plot it.
	$(BIN)/brenier demo

examples: $(VENV)/.base  ## Run the examples, which write their plots into OUT.
	mkdir -p "$(OUT)"
	bin=$$(cd "$(BIN)" && pwd) && cd "$(OUT)" && for example in "$(CURDIR)"/examples/*.py; do \
		echo "$$example" && "$$bin/python" "$$example" || exit; \
	done

test: $(VENV)/.test  ## Run the tests and the doctests.
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/.dev  ## Check style, types, layers and import cycles.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench .venv-ott/.peer .venv-ctgan/.peer  ## Install the benchmarks' peers.

check-python:
	@if [ -e "$(VENV)/pyvenv.cfg" ]; then \
		"$(BIN)/python" $(HAS_VERSION) 2>/dev/null || { \
			echo "$(VENV) does not run Python $(PYTHON_VERSION). Delete it (rm -r $(VENV)) and run make again."; \
			exit 1; } >&2; \
	else \
		$(PYTHON) $(HAS_VERSION) 2>/dev/null || { \
			echo "brenier needs Python $(PYTHON_VERSION), and '$(PYTHON)' is missing or another version."; \
			echo "Install it with 'uv python install $(PYTHON_VERSION)' or 'pyenv install $(PYTHON_VERSION)', or from"; \
			echo "https://www.python.org/downloads/. To use one that is not on PATH: make PYTHON=/path/to/python"; \
			exit 1; } >&2; \
	fi

$(VENV)/.base: pyproject.toml | check-python
	[ -e "$(VENV)/pyvenv.cfg" ] || $(PYTHON) -m venv $(VENV)
	$(BIN)/python $(PIP_INSTALL) --editable .
	touch $@

$(VENV)/.test $(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: $(VENV)/.base
	$(BIN)/python $(PIP_INSTALL) --editable '.[$*]'
	touch $@

# A peer whose requirements conflict with ours has its own environment and dependency group.
.venv-%/.peer: $(VENV)/.base
	$(BIN)/python -m venv --clear .venv-$*
	.venv-$*/bin/python $(PIP_INSTALL) --group $*
	touch $@
