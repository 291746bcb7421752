PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

# On Linux, PyPI's torch brings 3 GB of CUDA. Without a GPU, take the CPU build: from pip's own index if that is a
# mirror which has it, or else from PyTorch's. If neither does, the next step takes PyPI's.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
CPU_TORCH = $(shell grep '^torch==' constraints.txt)+cpu

.PHONY: demo test studies bench skill install pins

demo: $(INSTALLED)
	$(BIN)/chaoscast demo

# Slow tests run only when CI is set. Many of them mostly wait, so four processes then keep two cores busy.
# Each process loads the library and starts a service, so the quick tests are done sooner with two.
test: $(INSTALLED)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/lint-imports
	$(BIN)/python -c "from chaoscast_emulators import kernels; kernels.warm()" & warming=$$!; \
		$(BIN)/mypy; typed=$$?; wait $$warming && exit $$typed
	$(BIN)/pytest --dist loadfile $(if $(CI),--numprocesses 4,--numprocesses 2 -m "not slow")

studies: $(INSTALLED)
	$(BIN)/python -m studies

# RECORDS=folder adds the rows that need public records; docs/skill.md names them.
bench: $(VENV)/.peers
	$(BIN)/python -m benchmarks.speed

skill: $(VENV)/.peers
	$(BIN)/python -m benchmarks.skill
	$(BIN)/python -m benchmarks.laws $(if $(ODEBENCH),--odebench $(ODEBENCH))

install: $(INSTALLED)

$(VENV)/.torch: constraints.txt
	$(PYTHON) -m venv $(VENV)
	@[ "$$(uname)" != Linux ] || nvidia-smi --list-gpus >/dev/null 2>&1 \
		|| $(BIN)/pip install --no-deps $(CPU_TORCH) 2>/dev/null \
		|| $(BIN)/pip install --no-deps --retries 1 --timeout 10 --index-url $(TORCH_INDEX) $(CPU_TORCH) \
		|| echo "No CPU build of torch could be had, so PyPI's is installed. It brings about 3 GB of CUDA libraries."
	touch $@

$(INSTALLED): pyproject.toml $(VENV)/.torch
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

# dysts imports gluonts, which asks for an older pandas. Only dysts's equations are used, so neither brings its own.
$(VENV)/.peers: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps dysts gluonts toolz tqdm
	touch $@

# Pin what the environment holds now. A local version such as +cpu would not resolve on other machines.
pins:
	$(BIN)/pip freeze --exclude-editable | sed -e 's/+cpu$$//' > constraints.txt
