PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo test install pins

demo: $(INSTALLED)
	$(BIN)/chaoscast demo

test: $(INSTALLED)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/lint-imports
	$(BIN)/python -c "from chaoscast_emulators import kernels; kernels.warm()" & warming=$$!; \
		$(BIN)/mypy; typed=$$?; wait $$warming && exit $$typed
	$(BIN)/pytest --numprocesses 2

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

# Pin what the environment holds now. A local version such as +cpu would not resolve on other machines.
pins:
	$(BIN)/pip freeze --exclude-editable | sed -e 's/+cpu$$//' > constraints.txt
