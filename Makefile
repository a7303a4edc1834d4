PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
DIST ?= dist
BIN := $(VENV)/bin
# Python compiles the few modules that are used, when they are; pip would compile them all.
PIP_INSTALL := $(BIN)/python -m pip install --quiet --no-compile

# These suffice to fetch Stan and compile a program, so that can start before pip has finished.
ENGINE_LIBRARIES := filelock lazy-loader packaging platformdirs psutil py-rattler

.PHONY: install demo demo-program test lint docs wheel

install: $(VENV)/.installed-dev

demo:
	@$(MAKE) --silent --jobs=2 demo-program $(VENV)/.installed
	@$(BIN)/zshrink demo --report demo.html

demo-program: | $(VENV)/pyvenv.cfg
	@PYTHONPATH=src $(BIN)/python -m zshrink setup corpus

test: install
	$(BIN)/zshrink setup
	$(BIN)/pytest -q -n 2 --dist loadfile $(PYTEST_OPTIONS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/zensical build --clean --strict

wheel: $(VENV)/.installed-wheel
	$(BIN)/python tools/build_wheel.py $(DIST)

$(VENV)/pyvenv.cfg:
	@echo "Creating $(VENV)"
	@$(PYTHON) -m venv $(VENV)
	@$(PIP_INSTALL) $(ENGINE_LIBRARIES)

$(VENV)/.installed: pyproject.toml | $(VENV)/pyvenv.cfg
	@echo "Installing zshrink and its libraries (once)"
	@$(PIP_INSTALL) --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml | $(VENV)/pyvenv.cfg
	@echo "Installing zshrink with its $* extra (once)"
	@$(PIP_INSTALL) --editable ".[$*]"
	@touch $@ $(VENV)/.installed
