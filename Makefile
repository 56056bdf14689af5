PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP_INSTALL := python -m pip install --quiet --disable-pip-version-check $(PIP_FLAGS)
INSTALL := $(BIN)/$(PIP_INSTALL) -c constraints.txt
KERNELS := $(wildcard crypto/*kernel/* tree_kernel/*)
BUILD := pyproject.toml constraints.txt CMakeLists.txt $(KERNELS)

.PHONY: demo test test-oldest lint proto reference sanitize campaign compatibility wheel bench bench-quick

demo: $(VENV)/installed
	$(BIN)/hetero-boost demo

# Tests run side by side, where numerical libraries' own threads would only spin.
test: $(VENV)/installed-test
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 3 --dist worksteal

# The tests at exactly the lower bounds of pyproject.toml, in an environment of their own. The
# kernel is built in that environment too, and so with the oldest build tools that we allow.
OLDEST := build/oldest
test-oldest: $(OLDEST)/installed
	OMP_NUM_THREADS=1 $(OLDEST)/bin/pytest -q -n 3 --dist worksteal $(ARGS)

$(OLDEST)/installed: $(BUILD) tests/lower_bounds.py
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python tests/lower_bounds.py > $(@D)/bounds.txt
	$(@D)/bin/$(PIP_INSTALL) -r $(@D)/bounds.txt cmake ninja
	$(@D)/bin/$(PIP_INSTALL) -c $(@D)/bounds.txt --no-build-isolation -e '.[test]'
	@touch $@

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(KERNELS)
	$(BIN)/mypy
	$(BIN)/lint-imports

# Generated code runs on no protobuf older than the compiler that wrote it. So the compiler is that
# of our lower bound, 5.29.0. It cannot be installed beside a newer protobuf, and has its own place.
PROTOC_TOOLS := 1.71.0
PROTOC_VENV := build/protoc-$(PROTOC_TOOLS)
PROTOC := $(PROTOC_VENV)/bin/python -m grpc_tools.protoc
proto: $(PROTOC_VENV)/installed
	$(PROTOC) -Itransfer --python_out=transfer --pyi_out=transfer hetero_transfer/wire.proto
	$(PROTOC) -Itransfer -I. --python_out=. --pyi_out=. hetero_boost/wire/messages.proto

$(PROTOC_VENV)/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/$(PIP_INSTALL) --no-compile grpcio-tools==$(PROTOC_TOOLS)
	@touch $@

reference: $(VENV)/installed
	$(BIN)/python docs/reference.py

# The kernel's tests and the fuzzers under ASan and UBSan, in an environment of their own. Needs GCC.
sanitize:
	$(PYTHON) -m venv build/sanitize
	build/sanitize/$(INSTALL:$(VENV)/%=%) -Ccmake.define.SANITIZE=ON '.[test]'
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 build/sanitize/bin/pytest -q --timeout=1800 $(SANITIZED)
SANITIZED ?= tests/boost/tree tests/boost/test_metrics.py tests/crypto tests/boost/wire/test_fuzz.py \
	tests/boost/protocols/sealed tests/boost/model/test_shap.py

campaign: $(VENV)/installed-test
	HETERO_BOOST_FAULTS=200 $(BIN)/pytest -q -s tests/pipelines/hosting/test_campaign.py
	HETERO_BOOST_FAULTS=200 HETERO_BOOST_FAULT_PROTOCOL=lattice \
		$(BIN)/pytest -q -s tests/pipelines/hosting/test_campaign.py
	HETERO_BOOST_FAULTS=200 HETERO_BOOST_FAULT_PROTOCOL=sealed \
		$(BIN)/pytest -q -s tests/pipelines/hosting/test_campaign.py
	HETERO_BOOST_DAMAGES=all $(BIN)/pytest -q -s tests/pipelines/verifying/test_damage_campaign.py

# This checkout's guest and host against those of each release, which is installed from git history.
RELEASES := $(shell cat compatibility/releases.txt)
compatibility: $(VENV)/installed-test $(RELEASES:%=build/releases/%/installed)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q compatibility $(ARGS)

build/releases/%/installed:
	rm -rf $(@D)
	mkdir -p $(@D)/source
	git archive --output=$(@D)/source.tar $*
	tar -xf $(@D)/source.tar -C $(@D)/source
	$(PYTHON) -m venv $(@D)/venv
	$(@D)/venv/bin/python -m pip install --quiet --disable-pip-version-check $(PIP_FLAGS) \
		-c $(@D)/source/constraints.txt './$(@D)/source[report,serve]'
	@touch $@

# A manylinux wheel in dist/, for the Python that PYTHON names. The compiler is conda-forge's, which
# links against glibc 2.28 on any machine. Its C++ library is newer than that standard allows, and so
# goes into the kernels.
WHEEL := build/wheel
TOOLCHAIN := $(abspath $(WHEEL)/toolchain)
wheel: $(TOOLCHAIN)/installed
	rm -rf $(WHEEL)/venv $(WHEEL)/plain $(WHEEL)/repaired
	$(PYTHON) -m venv $(WHEEL)/venv
	$(WHEEL)/venv/bin/$(PIP_INSTALL) 'auditwheel>=6'
	CXX=$(TOOLCHAIN)/bin/x86_64-conda-linux-gnu-g++ \
		LDFLAGS='-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL' \
		$(WHEEL)/venv/bin/python -m pip wheel --quiet --no-deps --wheel-dir $(WHEEL)/plain .
	PATH=$(TOOLCHAIN)/bin:$$PATH $(WHEEL)/venv/bin/auditwheel repair --only-plat \
		--plat manylinux_2_28_x86_64 --wheel-dir $(WHEEL)/repaired $(WHEEL)/plain/*.whl
	$(WHEEL)/venv/bin/auditwheel show $(WHEEL)/repaired/*.whl
	$(WHEEL)/venv/bin/$(PIP_INSTALL) -c constraints.txt --only-binary :all: $(WHEEL)/repaired/*.whl
	$(WHEEL)/venv/bin/python -I -c 'import $(KERNEL_MODULES)'
	mkdir -p dist
	cp $(WHEEL)/repaired/*.whl dist/
KERNEL_MODULES := hetero_crypto._kernel, hetero_crypto._curve, hetero_crypto._lattice, \
	hetero_crypto._transfers, hetero_boost.tree._tree_kernel

# By default, this compiler would write its own folder into each kernel's search path.
$(TOOLCHAIN)/installed:
	micromamba create --yes --quiet --prefix $(@D) --channel conda-forge \
		gxx_linux-64=13 sysroot_linux-64=2.28 patchelf
	sed -i 's|%{!static:-rpath [^}]*}||; s|-rpath $(@D)/lib||' $(@D)/lib/gcc/*/*/specs
	@touch $@

bench: $(VENV)/installed-dev
	$(BIN)/python benchmarks/bench.py $(ARGS)

bench-quick: $(VENV)/installed-dev
	$(BIN)/python benchmarks/bench.py --quick $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check 'pip>=23.1'

$(VENV)/installed: $(BUILD) | $(BIN)/python
	$(INSTALL) -e '.[report,serve]'
	@touch $@

$(VENV)/installed-test: $(BUILD) | $(BIN)/python
	$(INSTALL) -e '.[test]'
	@touch $(VENV)/installed $@

$(VENV)/installed-dev: $(BUILD) | $(BIN)/python
	$(INSTALL) -e '.[test,dev]'
	@touch $(VENV)/installed $(VENV)/installed-test $@
