PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo test studies bench skill install pins

demo: $(INSTALLED)
	$(BIN)/chaoscast demo

# Four test processes keep two cores busy, as the fault tests mostly wait.
test: $(INSTALLED)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/lint-imports
	$(BIN)/python -c "from chaoscast_emulators import kernels; kernels.warm()" & warming=$$!; \
		$(BIN)/mypy; typed=$$?; wait $$warming && exit $$typed
	$(BIN)/pytest --numprocesses 4 --dist loadfile

studies: $(INSTALLED)
	$(BIN)/python -m studies

bench: $(VENV)/.peers
	$(BIN)/python -m benchmarks.speed

skill: $(VENV)/.peers
	$(BIN)/python -m benchmarks.skill

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# dysts imports gluonts, which asks for an older pandas. Only dysts's equations are used, so neither brings its own.
$(VENV)/.peers: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps dysts gluonts toolz tqdm
	touch $@

# Pin what the environment holds now. A local version such as +cpu would not resolve on other machines.
pins:
	$(BIN)/pip freeze --exclude-editable | sed -e 's/+cpu$$//' > constraints.txt
