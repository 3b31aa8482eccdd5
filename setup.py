"""Package metadata. It lives here because colcon cannot read it from pyproject.toml."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "aquamds_ros"
OFFLINE = {"aquamds_synthesis": "synthesis", "aquamds_training": "training"}
TRAIN = [
    "torch>=2.9",
    "onnx>=1.15",
    "onnxscript",
    "safetensors",
    "huggingface_hub",
    "transformers>=4.45",
    "tensorboard",
    "pydantic>=2",
    "scipy",
    "scikit-image",
    "scikit-video",
    "tifffile",
    "jerlov",
    "trimesh",
    "embreex; platform_machine != 'aarch64'",
]
# These abort on import while a CPU core is offline.
ABORT_ON_JETSON = ",".join(f"!=1.{minor}.*" for minor in range(19, 28))
COMMANDS = {
    "demo": "aquamds_synthesis.demo",
    "run": "aquamds_ros.cli.run",
    "map": "aquamds_ros.cli.map",
    "node": "aquamds_ros.cli.node",
    "build-engine": "aquamds_ros.cli.build_engine",
    "bench": "aquamds_ros.cli.bench",
    "doctor": "aquamds_ros.cli.doctor",
    "synth": "aquamds_synthesis.commands.synth",
    "simulate": "aquamds_synthesis.commands.simulate",
    "label": "aquamds_training.commands.label",
    "select": "aquamds_training.commands.select",
    "train": "aquamds_training.commands.train",
    "eval": "aquamds_training.commands.evaluate",
    "export": "aquamds_training.commands.export",
    "adapt": "aquamds_training.commands.adapt",
}


def files(*patterns: str) -> list[str]:
    return [str(path) for pattern in patterns for path in sorted(Path().glob(pattern))]


setup(
    name=NAME,
    version="0.1.0",
    description="Underwater enhancement, depth, normals and point clouds from one camera",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[f"{NAME}*"])
    + [package for folder in OFFLINE.values() for package in find_packages(folder)],
    package_dir={name: f"{folder}/{name}" for name, folder in OFFLINE.items()},
    package_data={
        NAME: ["py.typed", "models/*", "node/*.xml"],
        "aquamds_synthesis": ["demo_dive.mcap"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", files("launch/*.py")),
        (f"share/{NAME}/config", files("config/*", f"{NAME}/node/*.xml")),
        (f"lib/{NAME}", ["scripts/aquamds_node"]),
    ],
    # No lower bound here may force NumPy 2 on a ROS machine. docs/install.md gives each reason.
    install_requires=[
        "numpy>=1.21",
        "opencv-python-headless>=4.5",
        "onnxruntime>=1.17",
        f"onnxruntime{ABORT_ON_JETSON}; platform_machine == 'aarch64'",
        "pillow>=8",
        "pillow-heif>=0.18",
        "pyyaml",
        "tqdm",
        "av>=14.1",
        "rosbags>=0.11",
        "mcap>=1.2",
    ],
    extras_require={
        "tensorrt": ["cuda-bindings", "onnx>=1.15"],
        "map": [
            "pycolmap>=4.2",
            "scipy",
            "scikit-image",
            "tifffile",
            "pillow>=9.4",
            "charset-normalizer",
            "python-dateutil",
        ],
        "train": TRAIN,
        "marigold": [*TRAIN, "diffusers>=0.33"],
        "test": ["pytest>=9", "hypothesis", "psutil", "plyfile", "rosbags-image", "pvlib>=0.11"],
    },
    entry_points={
        "console_scripts": ["aquamds = aquamds_ros.cli:main"],
        "aquamds.commands": [f"{name} = {module}" for name, module in COMMANDS.items()],
    },
)
