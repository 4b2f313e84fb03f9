# The usual tasks, over CMake. Each first installs the Debian or Ubuntu packages that it lacks.
# `make help` prints the lines that start with ##. ARGS passes flags to what a target runs.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
MAKEFLAGS += --no-print-directory

PACKAGES := $(shell cat scripts/packages.txt)
TEST_PACKAGES := libcmocka-dev g++ python3 locales
NUMPY_VENV ?= $(BUILD)/numpy-venv
JAX_VENV ?= $(BUILD)/jax-venv
# Each Python stops at some release of JAX, so this is the newest one that can make a virtual environment.
JAX_PYTHON ?= $(shell for name in python3.14 python3.13 python3.12 python3; do \
    $$name -c 'import ensurepip' 2>/dev/null && break; done; echo $$name)
TORCH_VENV ?= $(BUILD)/torch-venv
# TensorFlow has a virtual environment to itself, since it pins versions that other checks do not want.
CHECKPOINTS_VENV ?= $(BUILD)/checkpoints-venv

need = @sh scripts/install_packages.sh $(PACKAGES) $(1)
# $(call configure,tests,examples), each ON or OFF
configure = cmake -S . -B "$(BUILD)" --log-level=WARNING -DTENON_TESTS=$(1) -DTENON_EXAMPLES=$(2) $(CMAKE_FLAGS)
compile = cmake --build "$(BUILD)" --parallel $(JOBS)
ctest = ctest --test-dir "$(BUILD)" --output-on-failure --no-tests=error --parallel $(JOBS) --timeout 600
emulated_ctest = $(ctest) --timeout 3600 --label-exclude host $(ARGS)
# $(call venv,folder,what to install), and $(call python,folder) to run a module there
venv = sh scripts/install_packages.sh python3-venv && $(or $(3),python3) -m venv "$(1)" && "$(1)/bin/pip" install --quiet $(2)
python = "$(1)/bin/python" -B -m

.PHONY: $(shell sed -n 's/^\([a-z][a-z0-9 -]*\):.*/\1/p' Makefile)
.NOTPARALLEL:

## Building
##   all                the libraries and the tenon program
all:
	$(call need)
	$(call configure,OFF,OFF)
	$(compile)

##   xla                fetches OpenXLA's plugin for the CPU into BUILD, and builds with the xla back end from then on
xla: xla-plugin all

xla-plugin: $(BUILD)/xla/requirements.txt

$(BUILD)/%/requirements.txt: scripts/%-requirements.txt
	$(call venv,$(BUILD)/pip-venv,--no-deps --upgrade --target "$(@D)" --requirement $<)
	cp $< "$@"

##   demo               trains on Fashion-MNIST; DATA=folder names the files
demo:
	$(call need,$(if $(DATA),,dataset-fashion-mnist))
	$(call configure,OFF,ON)
	$(compile) --target fashion_mnist
	"$(BUILD)/examples/fashion_mnist" --checkpoint "$(BUILD)/fashion_mnist.safetensors" $(if $(DATA),--data "$(DATA)") $(ARGS)

##   embed, gpt2, llama builds that example
embed gpt2 llama:
	$(call need)
	$(call configure,OFF,ON)
	$(compile) --target $@

##   install            into PREFIX, under DESTDIR if that is set
install: all
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

##   package            a .deb and a tarball, in BUILD/packages
# They have a build to themselves, since a package must not look for a plugin in the folder where it was built.
package:
	$(call need,dpkg-dev file)
	$(MAKE) all BUILD="$(BUILD)-package" CMAKE_FLAGS="-DTENON_DEFAULT_PLUGIN= \
	    -DTENON_PJRT_INCLUDE_DIR='$(abspath $(BUILD))/xla/xla_plugins/xla_cpu_pjrt/include' $(CMAKE_FLAGS)"
	rm -rf "$(BUILD)/packages"
	cd "$(BUILD)-package" && cpack -B "$(abspath $(BUILD))/packages" $(ARGS)

##   wheel              the plugin for JAX, in BUILD/wheel
wheel:
	$(call need)
	$(call configure,OFF,OFF)
	$(compile) --target tenon_pjrt
	rm -rf "$(BUILD)/wheel"
	$(call venv,$(BUILD)/pip-venv,hatchling)
	TENON_BUILD="$(abspath $(BUILD))" $(call python,$(BUILD)/pip-venv) hatchling build --target wheel --directory "$(BUILD)/wheel"

##   clean              removes BUILD and the builds beside it
clean:
	rm -rf "$(BUILD)" "$(BUILD)-package" "$(BUILD)-threads" "$(BUILD)-fuzz" "$(BUILD)-aarch64" "$(BUILD)-coverage"

##   needs              only installs the packages that building and testing need, and those in ARGS
needs:
	$(call need,$(TEST_PACKAGES) $(ARGS))

help:
	@sed -n 's/^## //p' Makefile

## Testing
##   test               builds and runs the tests; ARGS="-R format" picks some
test: test-programs
	$(ctest) $(ARGS)

test-programs:
	$(call need,$(TEST_PACKAGES))
	$(call configure,ON,ON)
	$(compile)

##   test-packages      uses the .deb, the tarball, FetchContent and pip from outside
test-packages: package
	$(call need,g++ git python3-venv)
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) sh tests/install/packages_test.sh "$(BUILD)/packages"

##   test-wheel         installs the wheel beside the oldest JAX that it claims, or the one in JAX="jax==0.12.2", and tests it
JAX ?= jax==0.10.2
test-wheel: WHEEL_VENV = $(BUILD)/wheel-venv
test-wheel: wheel
	$(call venv,$(WHEEL_VENV),"$(JAX)" pytest scipy,"$(JAX_PYTHON)")
	"$(WHEEL_VENV)/bin/pip" install --quiet --force-reinstall --no-deps "$(BUILD)"/wheel/*.whl
	JAX_PLATFORMS=tenon,cpu $(call python,$(WHEEL_VENV)) pytest -q -p no:cacheprovider tests/pjrt $(ARGS)

##   test-threads       the tests that use threads, under ThreadSanitizer
# Without TZ, each mktime of libzip's frees and allocates under a lock of glibc's that the sanitizer cannot see.
test-threads: export TZ = UTC
test-threads: override BUILD := $(BUILD)-threads
test-threads:
	$(call need,$(TEST_PACKAGES) clang libclang-rt-dev)
	$(call configure,ON,OFF) -DCMAKE_C_COMPILER=clang -DTENON_SANITIZE=thread -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1
	$(compile) --target thread_tests
	TSAN_OPTIONS="halt_on_error=1 die_after_fork=0 allocator_may_return_null=1" $(ctest) --label-regex threads $(ARGS)

##   test-large         the slow tests of a tensor past 2^31 elements, which need 5 GB of memory and 2 of disk
test-large: test-programs
	TENON_TEST_LARGE=1 $(ctest) --tests-regex large_tensor

##   test-random        random programs through each compiler beside the interpreter, for SECONDS and from SEED;
##                      ENGINE=name picks one, and COUNT=1 runs and prints only the program of SEED
SECONDS = 3600
test-random:
	$(call need,$(TEST_PACKAGES) clang)
	$(call configure,ON,ON)
	$(compile) --target compile_random_graph_test
	TENON_TEST_SECONDS=$(SECONDS) TENON_TEST_SEED=$(SEED) TENON_TEST_COUNT=$(COUNT) TENON_TEST_ENGINE=$(ENGINE) \
	    "$(BUILD)/tests/compile_random_graph_test"

##   fuzz               fuzzes each parser for FUZZ_SECONDS; ARGS="npy npz" picks some
FUZZ_SECONDS ?= 600
fuzz: override BUILD := $(BUILD)-fuzz
fuzz:
	$(call need,clang libclang-rt-dev)
	$(call configure,OFF,OFF) -DCMAKE_C_COMPILER=clang -DTENON_SANITIZE=address,undefined -DTENON_FUZZ=ON
	$(compile) --target fuzzers
	sh fuzz/run.sh "$(BUILD)" $(FUZZ_SECONDS) $(ARGS)

##   gpu-kit            BUILD/gpu-kit, a folder that tests and times the xla back end on a machine with a GPU and JAX
gpu-kit: xla-plugin
	$(call need,$(TEST_PACKAGES))
	$(call configure,ON,ON)
	$(compile) --target gpu_kit

##   test-no-avx        the tests on an emulated x86-64 that has only SSE2 and SSE3
test-no-avx: test-programs
	$(call need,qemu-user)
	TENON_TEST_EMULATOR=$$(command -v qemu-x86_64) QEMU_CPU=qemu64 TENON_TEST_MARCH=-march=x86-64 $(emulated_ctest)

##   test-aarch64       the tests, cross-compiled, on an emulated ARMv8.0; needs Debian
test-aarch64: override BUILD := $(BUILD)-aarch64
test-aarch64: SYSROOT = $(abspath $(BUILD))/sysroot
test-aarch64:
	$(call need,$(TEST_PACKAGES) gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
	sh scripts/make_sysroot.sh arm64 "$(SYSROOT)" $(filter %-dev,$(PACKAGES) $(TEST_PACKAGES))
	$(call configure,ON,ON) -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake -DCMAKE_SYSROOT="$(SYSROOT)"
	$(compile)
	TENON_TEST_EMULATOR=$$(command -v qemu-aarch64) QEMU_CPU=cortex-a72 QEMU_LD_PREFIX="$(SYSROOT)" \
	    TENON_TEST_MARCH=-march=armv8-a TENON_CC=aarch64-linux-gnu-gcc $(emulated_ctest)

##   coverage           the share of the lines of src/ that the tests run, with a report in HTML
# Threads race on the counters, and gcovr cannot parse a count of branches that has gone below zero.
coverage: override BUILD := $(BUILD)-coverage
coverage:
	$(call need,$(TEST_PACKAGES) gcovr)
	$(call configure,ON,ON) -DCMAKE_C_COMPILER=gcc -DTENON_COVERAGE=ON -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-Og
	$(compile)
	find "$(BUILD)" -name '*.gcda' -delete
	$(ctest) $(ARGS)
	mkdir -p "$(BUILD)/report"
	gcovr --filter src/ --gcov-ignore-parse-errors -j $(JOBS) --print-summary --txt "$(BUILD)/report/files.txt" \
	    --html-details "$(BUILD)/report/index.html" "$(BUILD)/CMakeFiles"

##   symbols            rewrites the list of exported functions from the headers
symbols:
	sh scripts/list_api.sh >tests/install/symbols.txt

##   docs               that list, docs/api.md from the headers, and the chart from docs/performance.md
docs: symbols
	@sh scripts/install_packages.sh python3
	python3 -B scripts/write_reference.py >docs/api.md
	python3 -B -m bench.chart <docs/performance.md >docs/speed.svg

##   lint, format       checks format and static analysis; rewrites the C files
lint:
	$(call need,libcmocka-dev clang-format clang-tidy python3-venv libopenmpi-dev)
	$(call configure,ON,ON)
	sh scripts/lint.sh "$(BUILD)" $(JOBS)

format:
	@sh scripts/install_packages.sh clang-format
	sh scripts/lint.sh --format

## Comparing with other libraries, which pip installs
##   check-jax          results beside JAX's; TESTDATA=folder or archive adds StableHLO test programs
check-jax: all jax-venv
	$(call python,$(JAX_VENV)) checks.against_jax "$(BUILD)/tenon"
	$(if $(TESTDATA),$(call python,$(JAX_VENV)) checks.reprint "$(BUILD)/tenon" "$(TESTDATA)")

##   check-checkpoints  exchanges files with TensorFlow, NumPy and safetensors; FIXTURES=folder adds cases
check-checkpoints: all checkpoints-venv
	$(call python,$(CHECKPOINTS_VENV)) checks.checkpoints "$(BUILD)" $(if $(FIXTURES),"$(FIXTURES)")

##   check-onnx         the ONNX standard's own cases for its operators
check-onnx: all
	$(call venv,$(NUMPY_VENV),numpy onnx==1.24.0)
	$(call python,$(NUMPY_VENV)) checks.onnx_operators "$(BUILD)/tenon" $(ARGS)

##   check-gpt2         the GPT-2 example beside the transformers library, on weights that it downloads
check-gpt2: gpt2
	$(call venv,$(TORCH_VENV),--requirement checks/gpt2-requirements.txt)
	$(call python,$(TORCH_VENV)) checks.gpt2 "$(BUILD)/examples/gpt2" $(ARGS)

##   check-llama        the Llama example beside transformers and llama.cpp, which pip builds for this CPU
check-llama: llama
	$(call venv,$(TORCH_VENV),--requirement checks/llama-requirements.txt)
	$(call python,$(TORCH_VENV)) checks.llama "$(BUILD)/examples/llama" $(ARGS)

##   bench              times products, eager operations, calls and compiling, beside NumPy
bench: bench-programs
	$(call venv,$(NUMPY_VENV),numpy)
	$(call python,$(NUMPY_VENV)) bench.speed "$(BUILD)" $(ARGS)

##   bench-jax          times whole programs beside JAX; ARGS="gru stencil" picks some
bench-jax: bench-programs jax-venv
	$(call python,$(JAX_VENV)) bench.against_jax "$(BUILD)" $(ARGS)

##   bench-peers        times those and ONNX models beside the fastest of XLA, PyTorch, ONNX Runtime and OpenVINO
bench-peers: all jax-venv
	$(call venv,$(JAX_VENV),--requirement bench/peers-requirements.txt,"$(JAX_PYTHON)")
	$(call python,$(JAX_VENV)) bench.against_peers "$(BUILD)" $(ARGS)

##   bench-plugin       times those programs and single operations called from Python, on the plugin and on XLA
bench-plugin: all jax-venv
	JAX_PLATFORMS=tenon,cpu PYTHONPATH="$(BUILD)/pjrt" $(call python,$(JAX_VENV)) bench.through_jax "$(BUILD)" $(ARGS)

##   bench-linalg       times the decompositions beside SciPy and JAX; ARGS="svd --sizes 64 --dtype float32" picks some
bench-linalg: all jax-venv
	$(call python,$(JAX_VENV)) bench.linalg "$(BUILD)" $(ARGS)

##   bench-sweep        times every primitive in every type and three sizes, beside NumPy; ARGS="sort sin" picks some
bench-sweep: bench-programs
	$(call venv,$(NUMPY_VENV),numpy)
	$(call python,$(NUMPY_VENV)) bench.sweep "$(BUILD)" $(ARGS)

##   bench-casadi       times the iLQR example beside CasADi
bench-casadi: bench-programs
	$(call venv,$(NUMPY_VENV),numpy casadi)
	$(compile) --target ilqr
	$(call python,$(NUMPY_VENV)) bench.against_casadi "$(BUILD)"

##   bench-replicas     times data-parallel training on one and two MPI ranks, and on two devices
bench-replicas:
	$(call need,python3 libopenmpi-dev openmpi-bin)
	$(call configure,OFF,ON)
	$(compile) --target data_parallel fashion_mnist
	python3 -B -m bench.data_parallel "$(BUILD)" $(ARGS)

##   bench-standalone   times standalone C beside the JIT; ARGS names a folder that bench-jax's --keep filled
bench-standalone: bench-programs
	$(call need,clang)
	python3 -B -m bench.standalone "$(BUILD)" $(ARGS)

##   bench-outputs      times machine code beside printed C, on such a folder
bench-outputs: all
	$(call need,clang python3)
	python3 -B -m bench.outputs "$(BUILD)" $(ARGS)

##   bench-startup      times a short program from start to exit, beside importing JAX
bench-startup: bench-programs jax-venv
	$(call python,$(JAX_VENV)) bench.startup "$(BUILD)" $(ARGS)

##   bench-onnx         times opening MiniLM, and a new sequence length, beside ONNX Runtime
bench-onnx: bench-programs
	$(call venv,$(NUMPY_VENV),numpy onnxruntime huggingface_hub)
	$(call python,$(NUMPY_VENV)) bench.onnx_start "$(BUILD)" $(ARGS)

##   bench-checkpoints  times saving and loading 1 GB beside TensorFlow, NumPy and safetensors
bench-checkpoints: all checkpoints-venv
	$(call python,$(CHECKPOINTS_VENV)) bench.checkpoints "$(BUILD)" $(ARGS)

bench-programs:
	$(call need)
	$(call configure,OFF,ON)
	$(compile) --target bench_measure bench_compile bench_onnx_start bench_short_program bench_standalone bench_sweep tenon_cli

jax-venv:
	$(call venv,$(JAX_VENV),--upgrade --requirement checks/requirements.txt,"$(JAX_PYTHON)")

checkpoints-venv:
	$(call venv,$(CHECKPOINTS_VENV),--requirement checks/checkpoints-requirements.txt)
