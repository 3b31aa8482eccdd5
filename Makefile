PYTHON ?= python3
VENV ?= .venv
DATA ?= data
BIN := $(VENV)/bin
AQUAMDS := $(BIN)/python -m aquamds_ros
# glibc would hand each large tensor back to the kernel, and training would fault it in again.
TRAIN := MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_MMAP_THRESHOLD_=1000000000 $(AQUAMDS) train

.PHONY: demo test test-humble test-jetson benchmarks weights comparisons pack longer gpu-train gpu-check demo-dive

demo: $(VENV)/.base
	$(AQUAMDS) demo

test: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest

# The runtime as on ROS 2 Humble: Ubuntu 22.04's versions, then the documented install on top.
test-humble: PYTHON = python3.10
test-humble:
	$(PYTHON) -m venv .venv-humble
	.venv-humble/bin/pip install -q -r test/humble.txt -r config/requirements.txt \
		pytest hypothesis plyfile psutil
	.venv-humble/bin/pip install -q --no-deps -e .
	.venv-humble/bin/pytest test/runtime

# The same on arm64 with cores offline, under emulation: make test-jetson CLIP=dive.mp4
test-jetson:
	test/emulate_jetson.sh $(or $(CLIP),synthesis/aquamds_synthesis/demo_dive.mcap)

$(VENV)/.base: setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.test: $(VENV)/.base test/requirements.txt
	$(BIN)/pip install -q -r test/requirements.txt -e ".[map,marigold,tensorrt,test]"
	touch $@

benchmarks: $(VENV)/.test
	set -e; for name in speed node commands synthesis metric_scale metric_photos quality detector; do \
		$(BIN)/python benchmarks/$$name.py --data $(DATA); done

# Every step resumes, so run it again after an interruption.
weights: $(VENV)/.test
	$(AQUAMDS) simulate -o runs/simulated --frames 18000 --seed 1
	set -e; for name in simulated_only snow teacher first_student; do \
		$(TRAIN) training/recipes/$$name.yaml --data $(DATA); done
	$(AQUAMDS) label $(DATA)/underwater -o runs/labelled --teacher runs/teacher
	$(AQUAMDS) select runs/labelled
	$(TRAIN) training/recipes/shipped.yaml --data $(DATA) --compile
	$(AQUAMDS) export runs/shipped --snow runs/snow -o runs/aquamds.onnx --with-weights --overwrite

# The papers' networks and ours, for equal time.
comparisons: $(VENV)/.test
	set -e; for name in depth_aquamds depth_compact uformer uformer_without_snow wavenet enhancer_snow enhancer; do \
		OMP_NUM_THREADS=1 $(TRAIN) training/recipes/benchmark/$$name.yaml --data $(DATA); done
	$(BIN)/python benchmarks/comparisons.py --data $(DATA)

pack: $(VENV)/.test
	$(AQUAMDS) label $(DATA)/underwater -o runs/self_labelled --teacher shipped
	$(AQUAMDS) select runs/self_labelled
	$(BIN)/python -m aquamds_training.pack runs/self_labelled $(DATA)/rgbd pack

# These three install nothing. For a machine's own Python, pass BIN=<its folder>.
FRAMES ?= 12000
MINUTES ?= 150
longer:
	$(AQUAMDS) simulate -o runs/simulated --frames $(FRAMES) --seed 1
	$(TRAIN) training/recipes/longer.yaml --data pack --minutes $(MINUTES) $(OPTIONS)
	$(AQUAMDS) export runs/longer -o runs/longer.onnx --with-weights --overwrite

gpu-train:
	$(MAKE) longer MINUTES=6 OPTIONS="--loaders 14 --set batch_factor=8 --set optimiser.learning_rate=0.003"

gpu-check:
	$(BIN)/python -m pytest test/runtime/test_tensorrt.py -m gpu
	$(BIN)/python benchmarks/gpu.py

demo-dive: $(VENV)/.test
	rm -rf out/demo_dive
	$(AQUAMDS) simulate -o out/demo_dive --bag --compact --odometry --hazard snow --seed 146 --frames 40 --size 640x480
	cp out/demo_dive/demo_dive.mcap synthesis/aquamds_synthesis/
