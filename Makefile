PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
UV := build/uv/bin/uv
WITH_UV := PATH="$(abspath $(dir $(UV))):$$PATH"
# In the files' own order: xdist would leave those with a few long tests for last, and one core idle.
PYTEST_FLAGS := -q -rsfE -n auto --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-scikit-learn test-lowest test-install test-windows lint docs benchmark

# Train, evaluate and predict on the breast cancer data that scikit-learn ships.
demo: $(VENV)/.with-base
	mkdir -p build/demo
	cd build/demo && $(BIN)/python -c "from sklearn.datasets import load_breast_cancer; \
		data = load_breast_cancer(as_frame=True); \
		table = data.data.assign(diagnosis=data.target_names[data.target]).sample(frac=1, random_state=0); \
		table[:450].to_csv('train.csv', index=False); table[450:].to_csv('test.csv', index=False)"
	cd build/demo && $(BIN)/mercer train train.csv --target diagnosis -o cancer.mercer
	cd build/demo && $(BIN)/mercer evaluate cancer.mercer test.csv
	cd build/demo && $(BIN)/mercer predict cancer.mercer test.csv --proba --keep diagnosis -o predictions.csv
	head -n 5 build/demo/predictions.csv

test: $(VENV)/.with-test
	$(BIN)/pytest $(PYTEST_FLAGS) $(ARGS)

# scikit-learn's own tests, with Mercer's classes in place of its own.
# The list of differences is for one release, which is installed apart.
test-scikit-learn: $(VENV)/.with-test build/scikit-learn/.installed
	PYTHONPATH=$(abspath build/scikit-learn) $(BIN)/pytest -q -n auto conformance

build/scikit-learn/.installed: conformance/requirements.txt | $(VENV)/.with-test
	rm -rf $(@D)
	$(BIN)/pip install --quiet --no-deps --target $(@D) -r $<
	touch $@

# Tests that between them use every dependency, on the lowest versions that pyproject.toml allows.
LOWEST_TESTS := tests/tables tests/test_dask.py tests/cli/test_running.py tests/cli/test_learned.py \
	tests/export/test_dates_and_words.py tests/plot/test_plot_command.py tests/machines/test_process_sklearn.py \
	tests/machines/test_svm_scale.py tests/runtime/test_blas.py tests/runtime/test_compile_cache.py \
	tests/runtime/test_memory.py tests/runtime/test_numba_internals.py
test-lowest: $(UV)
	$(WITH_UV) scripts/test-lowest $(PYTEST_FLAGS) $(LOWEST_TESTS) $(ARGS)

# A fresh install, whose first runs must find all their loops compiled.
test-install: $(UV)
	$(WITH_UV) scripts/test-install

# The tests on Python for Windows, under Wine. The script says what it needs.
test-windows: $(UV)
	$(WITH_UV) scripts/test-windows $(PYTEST_FLAGS) $(ARGS)

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.with-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/docs

benchmark: $(VENV)/.with-benchmark
	$(BIN)/python -m benchmark $(ARGS)

# An editable install compiles nothing ahead, and so can skip the build hook with all that it depends on.
$(VENV)/.with-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	HATCH_BUILD_NO_HOOKS=1 $(BIN)/pip install --quiet --editable '.$(if $(filter base,$*),,[$*])'
	touch $@

$(UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet uv
