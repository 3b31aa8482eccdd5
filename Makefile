PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
VENV ?= .venv
DATA ?= data
BIN := $(VENV)/bin
AQUAMDS := $(BIN)/python -m aquamds_ros
# glibc would hand each large tensor back to the kernel, and training would fault it in again.
MALLOC := MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_MMAP_THRESHOLD_=1000000000
TRAIN := $(MALLOC) $(AQUAMDS) train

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
RELEASE := ac30e94
FRAMES ?= 5000
EXTRA_FRAMES ?= 1200
CROPS ?= 5000
LOADERS ?= 0
STUDENT ?= $(BIN)/torchrun --nproc-per-node 2 --master-addr 127.0.0.1 -m aquamds_ros train --compile
RECIPE = --data $(DATA) --loaders $(LOADERS) training/recipes

runs/released.safetensors:
	mkdir -p runs
	git show $(RELEASE):aquamds_ros/models/aquamds.safetensors > $@.partial
	mv $@.partial $@

runs/measured/%:
	$(AQUAMDS) map $(DATA)/surveys/$* -o runs/maps/$* --overwrite
	$(BIN)/python -m aquamds_training.label_map $(DATA)/surveys/$* runs/maps/$* -o runs/maps/$*.labels
	mkdir -p runs/measured
	mv runs/maps/$*.labels $@

weights: runs/released.safetensors runs/measured/skerki runs/measured/haltbrekken
	$(AQUAMDS) simulate -o runs/simulated --frames $(FRAMES) --seed 1
	$(AQUAMDS) simulate -o runs/tanks --frames $(EXTRA_FRAMES) --seed 2 --terrain tank
	$(AQUAMDS) simulate -o runs/down --frames $(EXTRA_FRAMES) --seed 3 --look down --roll 180
	$(TRAIN) $(RECIPE)/teacher.yaml $(TEACHER)
	$(BIN)/python -m aquamds_training.label_crops $(DATA)/underwater $(DATA)/unlabelled -o runs/labelled \
		--teacher runs/teacher --crops $(CROPS) --loaders $(LOADERS) --exclude $(DATA)/snow \
		--down-looking posidonia uib-seabed aqualoc
	$(TRAIN) $(RECIPE)/snow.yaml $(SNOW)
	$(MALLOC) $(STUDENT) $(RECIPE)/shipped.yaml $(OPTIONS)
	$(AQUAMDS) export runs/shipped --snow runs/snow -o runs/aquamds.onnx --with-weights --overwrite

GRAPHED := --set cuda_graph=true --set batches_at_once=8
gpu-train:
	$(MAKE) weights FRAMES=20000 EXTRA_FRAMES=2500 CROPS=30000 LOADERS=12 STUDENT="$(AQUAMDS) train" \
		TEACHER="--set options.size=base --set options.frozen_layers=2 --set optimiser.encoder_factor=0.015 \
			--set batch_factor=8 --set batches_at_once=4 --save-every 600 --minutes 2.5" \
		SNOW="$(GRAPHED) --set batch_factor=2 --minutes 3" \
		OPTIONS="$(GRAPHED) --set batch_factor=8 --set optimiser.learning_rate=0.002 --minutes 12"

gpu-check:
	$(BIN)/python -m pytest -m gpu test/runtime/test_tensorrt.py test/training/test_gpu.py
	$(BIN)/python benchmarks/gpu.py

demo-dive: $(VENV)/.test
	rm -rf out/demo_dive
	$(AQUAMDS) simulate -o out/demo_dive --bag --compact --odometry --hazard snow --seed 146 --frames 40 --size 640x480
	cp out/demo_dive/demo_dive.mcap synthesis/aquamds_synthesis/
