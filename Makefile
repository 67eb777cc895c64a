# Ray has no build for a later Python yet.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
# Most tests wait for imports and for Ray on one core, so two run side by side.
PARALLEL := --numprocesses 2 --dist loadgroup
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: repro install lint test test-full

repro: install
	.venv/bin/dvc repro

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	test -x .venv/bin/python$(VERSION) || $(PYTHON) -m venv --clear .venv
	.venv/bin/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

test: lint
	.venv/bin/pytest $(PARALLEL) -m 'not full'

# The cluster's tests need an S3 server. A `weed` on the path serves as well.
.venv/seaweedfs: | install
	command -v weed || micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge seaweedfs

test-full: lint .venv/seaweedfs
	.venv/bin/pytest $(PARALLEL)
