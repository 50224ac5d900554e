from glob import glob

from setuptools import find_packages, setup

SHARE = "share/planet_ros"

setup(
    name="planet_ros",
    version="0.1.0",
    description="Learn control from a camera on ROS 2, with PlaNet.",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=[*find_packages(include=["planet_ros*"]), "planet_sim", "planet_sim.rover"],
    package_dir={"planet_sim": "sim/planet_sim"},
    package_data={"": ["py.typed", "*.html", "*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/planet_ros"]),
        (SHARE, ["package.xml"]),
        (f"{SHARE}/config", glob("config/*.*")),
        (f"{SHARE}/launch", glob("launch/*.launch.py")),
        (f"{SHARE}/resource", glob("resource/*.safetensors")),
    ],
    install_requires=[
        "av>=17",
        "jinja2>=3.1",
        "lz4>=4",
        "matplotlib>=3.8",
        "mcap>=1.6",
        "numpy>=1.26",
        "opencv-python-headless>=4.9,<5",
        "pillow>=10",
        "pydantic>=2.7",
        "PyYAML>=6",
        "rosbags>=0.11",
        "ruamel.yaml>=0.18",
        "safetensors>=0.5",
        "tensorboard>=2.18",
        "torch>=2.13",
        "tqdm>=4.66",
        "zstandard>=0.22",
    ],
    extras_require={
        "lerobot": ["pyarrow>=15"],
        "sim": ["dm_control>=1.0.30", "gymnasium[classic-control]>=1.0"],
        "test": ["pytest"],
    },
    entry_points={
        "console_scripts": [
            "planet = planet_ros.cli.main:main",
            "planet_controller = planet_ros.launching.node_main:controller",
            "planet_recorder = planet_ros.launching.node_main:recorder",
            "planet_learner = planet_ros.launching.node_main:learner",
            "planet_watchdog = planet_ros.launching.node_main:watchdog",
            "planet_bridge = planet_ros.launching.node_main:bridge",
        ]
    },
)
