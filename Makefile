# Each target first builds the environment in .env, if it is missing or out of date.
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(if $(shell command -v $(tool)),$(tool))))
# conda-forge's Quarto does not start from a path with a space, so such a clone keeps its environment elsewhere.
ENV := $(if $(word 2,$(CURDIR)),$(HOME)/.cache/skinsim-env-$(firstword $(shell pwd | cksum)),$(CURDIR)/.env)
BENCH_ENV := $(CURDIR)/.env-bench

ifeq ($(CONDA),)
PYTHON ?= $(firstword $(foreach python,python3.13 python3.12 python3,$(shell command -v $(python))))
RUN := PATH="$(ENV)/bin:$$PATH"
else
# conda-forge's Quarto needs the variables that `run` sets.
RUN := $(CONDA) run $(if $(filter conda,$(notdir $(CONDA))),--no-capture-output) -p "$(ENV)"
endif

.PHONY: report test bench docs

report: $(ENV)/.ready
	$(RUN) skinsim report $(ARGS)

test: $(ENV)/.ready
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) pytest --numprocesses 2 --dist loadfile $(ARGS)

bench: $(ENV)/.ready .env-bench/.ready
	$(RUN) python -m pip install --quiet --no-deps prdc
	$(RUN) python -m benchmarks --peers "$(BENCH_ENV)/bin/python" $(ARGS)

# The parts of the docs that are generated.
docs: report
	sed '/^| Name/,$$d' docs/parameters.md > docs/parameters.new
	$(RUN) skinsim report --list-parameters >> docs/parameters.new
	mv docs/parameters.new docs/parameters.md
	cp output/figures/headline.png docs/headline.png

$(ENV)/.ready: environment.yml pyproject.toml
	rm -rf "$(ENV)"
ifeq ($(CONDA),)
	$(PYTHON) -m venv "$(ENV)"
	$(RUN) python -m pip install --quiet --editable ".[quarto,test]"
else
	$(CONDA) env create --yes --quiet --prefix "$(ENV)" --file environment.yml
	$(RUN) python -m pip install --quiet --no-deps --no-build-isolation --editable .
endif
	touch $@

.env-bench/.ready: benchmarks/requirements.txt | $(ENV)/.ready
	$(RUN) python -m venv --clear "$(BENCH_ENV)"
	"$(BENCH_ENV)/bin/python" -m pip install --quiet --requirement $<
	touch $@
