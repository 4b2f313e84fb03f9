# The usual tasks, over CMake. Each first installs the Debian or Ubuntu packages that it lacks.
#   make            the libraries and the tenon program
#   make demo       trains on Fashion-MNIST; DATA=folder names the files, and ARGS="--help" passes flags
#   make test       builds and runs the tests
#   make install    into PREFIX, under DESTDIR if that is set
#   make check-jax  compares with JAX; TESTDATA=folder or archive adds StableHLO test programs
#   make lint       checks format and static analysis; make format rewrites the C files
#   make bench      times products, eager operations, calls and compiling, beside NumPy; ARGS="--help"
#   make bench-jax  times whole programs beside JAX; ARGS="gru stencil" picks some
#   make gpt2       builds the GPT-2 example
#   make check-gpt2 compares the GPT-2 example with the transformers library, on weights that it downloads
#   make check-checkpoints   exchanges files with TensorFlow, NumPy and safetensors; FIXTURES=folder adds cases
#   make bench-checkpoints   times saving and loading 1 GB beside those three
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
TESTDATA ?=
MAKEFLAGS += --no-print-directory

need = @sh scripts/install_packages.sh $$(cat scripts/packages.txt) $(1)
# $(call configure,tests,examples), each ON or OFF
configure = cmake -S . -B "$(BUILD)" --log-level=WARNING -DTENON_TESTS=$(1) -DTENON_EXAMPLES=$(2) $(CMAKE_FLAGS)
compile = cmake --build "$(BUILD)" --parallel $(JOBS)

.PHONY: all check-jax demo test install lint format clean
.NOTPARALLEL:

all:
	$(call need)
	$(call configure,OFF,OFF)
	$(compile)

demo:
	$(call need,$(if $(DATA),,dataset-fashion-mnist))
	$(call configure,OFF,ON)
	$(compile) --target fashion_mnist
	"$(BUILD)/examples/fashion_mnist" --checkpoint "$(BUILD)/fashion_mnist.safetensors" $(if $(DATA),--data "$(DATA)") $(ARGS)

test:
	$(call need,libcmocka-dev g++ python3)
	$(call configure,ON,ON)
	$(compile)
	cd "$(BUILD)" && ctest --output-on-failure --parallel $(JOBS)

install: all
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

check-jax: all
	$(call need,python3-venv)
	python3 -m venv "$(BUILD)/jax-venv"
	"$(BUILD)/jax-venv/bin/pip" install --quiet --requirement checks/requirements.txt
	"$(BUILD)/jax-venv/bin/python" -B -m checks.against_jax "$(BUILD)/tenon"
	$(if $(TESTDATA),"$(BUILD)/jax-venv/bin/python" -B -m checks.reprint "$(BUILD)/tenon" "$(TESTDATA)")

lint:
	$(call need,libcmocka-dev clang-format clang-tidy python3-venv)
	$(call configure,ON,ON)
	sh scripts/lint.sh "$(BUILD)" $(JOBS)

format:
	@sh scripts/install_packages.sh clang-format
	sh scripts/lint.sh --format

# TensorFlow has a virtual environment to itself, since it pins versions that other checks do not want.
CHECKPOINTS_VENV ?= $(BUILD)/checkpoints-venv
.PHONY: checkpoints-venv check-checkpoints bench-checkpoints
checkpoints-venv:
	@sh scripts/install_packages.sh python3-venv
	python3 -m venv "$(CHECKPOINTS_VENV)"
	"$(CHECKPOINTS_VENV)/bin/pip" install --quiet --requirement checks/checkpoints-requirements.txt

check-checkpoints: all checkpoints-venv
	"$(CHECKPOINTS_VENV)/bin/python" -B -m checks.checkpoints "$(BUILD)" $(if $(FIXTURES),"$(FIXTURES)")

bench-checkpoints: all checkpoints-venv
	"$(CHECKPOINTS_VENV)/bin/python" -B -m bench.checkpoints "$(BUILD)" $(ARGS)

# $(call venv,folder,what to install)
venv = python3 -m venv "$(1)" && "$(1)/bin/pip" install --quiet $(2)
NUMPY_VENV ?= $(BUILD)/numpy-venv
JAX_VENV ?= $(BUILD)/jax-venv
.PHONY: bench-programs bench bench-jax
bench-programs:
	$(call need,python3-venv)
	$(call configure,OFF,ON)
	$(compile) --target bench_measure bench_compile tenon_cli

bench: bench-programs
	$(call venv,$(NUMPY_VENV),numpy)
	"$(NUMPY_VENV)/bin/python" -B -m bench.speed "$(BUILD)" $(ARGS)

bench-jax: bench-programs
	$(call venv,$(JAX_VENV),--requirement checks/requirements.txt)
	"$(JAX_VENV)/bin/python" -B -m bench.against_jax "$(BUILD)" $(ARGS)

TORCH_VENV ?= $(BUILD)/torch-venv
.PHONY: gpt2 check-gpt2
gpt2:
	$(call need)
	$(call configure,OFF,ON)
	$(compile) --target gpt2

check-gpt2: gpt2
	$(call need,python3-venv)
	$(call venv,$(TORCH_VENV),--requirement checks/gpt2-requirements.txt)
	"$(TORCH_VENV)/bin/python" -B -m checks.gpt2 "$(BUILD)/examples/gpt2" $(ARGS)

clean:
	rm -rf "$(BUILD)"
