PYTHON ?= python3
VENV ?= .venv
DATA ?= data
BIN := $(VENV)/bin
AQUAMDS := $(BIN)/python -m aquamds_ros
# glibc would hand each large tensor back to the kernel, and training would fault it in again.
TRAIN := MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_MMAP_THRESHOLD_=1000000000 $(AQUAMDS) train

.PHONY: demo test test-humble test-jetson benchmarks weights comparisons gpu-train gpu-check demo-dive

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
	set -e; for name in speed motion node commands map synthesis metric_scale metric_photos quality real_sets detector; do \
		$(BIN)/python benchmarks/$$name.py --data $(DATA); done

# The papers' networks and ours, for equal time.
comparisons: $(VENV)/.test
	set -e; for name in depth_aquamds depth_compact uformer uformer_without_snow wavenet enhancer_snow enhancer; do \
		OMP_NUM_THREADS=1 $(TRAIN) training/recipes/benchmark/$$name.yaml --data $(DATA); done
	$(BIN)/python benchmarks/comparisons.py --data $(DATA)

# These three install nothing. For a machine's own Python, pass BIN=<its folder>.
# Every step resumes, so run it again after an interruption.
FRAMES ?= 2200
TANKS ?= 500
CROPS ?= 0
LOADERS ?= 0
PHOTOS ?= underwater
weights:
	$(AQUAMDS) simulate -o runs/simulated --frames $(FRAMES) --seed 1
	$(AQUAMDS) simulate -o runs/tanks --frames $(TANKS) --seed 2 --terrain tank
	$(BIN)/python -m aquamds_training.label_crops $(addprefix $(DATA)/,$(PHOTOS)) -o runs/labelled \
		--crops $(CROPS) --loaders $(LOADERS) --exclude $(DATA)/snow \
		--down-looking posidonia uib-seabed aqualoc skerki haltbrekken
	$(TRAIN) training/recipes/snow.yaml --data $(DATA) --loaders $(LOADERS) $(SNOW)
	$(TRAIN) training/recipes/shipped.yaml --data $(DATA) --loaders $(LOADERS) $(OPTIONS)
	$(AQUAMDS) export runs/shipped --snow runs/snow -o runs/aquamds.onnx --with-weights --overwrite

GRAPHED := --set cuda_graph=true --set batches_at_once=8
gpu-train:
	$(MAKE) weights FRAMES=24000 TANKS=3000 CROPS=40000 LOADERS=12 \
		PHOTOS="underwater unlabelled surveys/skerki surveys/haltbrekken" \
		SNOW="$(GRAPHED) --set batch_factor=2 --minutes 3" \
		OPTIONS="$(GRAPHED) --set batch_factor=8 --set optimiser.learning_rate=0.002 --minutes 13"

gpu-check:
	$(BIN)/python -m pytest -m gpu test/runtime/test_tensorrt.py test/training/test_gpu.py
	$(BIN)/python benchmarks/gpu.py

demo-dive: $(VENV)/.test
	rm -rf out/demo_dive
	$(AQUAMDS) simulate -o out/demo_dive --bag --compact --odometry --hazard snow --seed 146 --frames 40 --size 640x480
	cp out/demo_dive/demo_dive.mcap synthesis/aquamds_synthesis/
