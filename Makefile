# A sourced ROS 2 is used if there is one. Without it, `setup` installs PyPI's builds of rclpy.
WHEELS ?= jazzy
VENV ?= .venv$(if $(filter-out jazzy,$(WHEELS)),-$(WHEELS))
BIN := $(VENV)/bin
STAMP := $(VENV)/.installed-$(or $(ROS_DISTRO),wheels)
PYTHON ?= $(if $(ROS_DISTRO),/usr/bin/python3,python3)
SYSTEM_PACKAGES := python3-venv libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libosmesa6
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# Keeps DDS on this machine, and away from a robot's domain.
# Zenoh ignores the discovery range, and a profile of Fast DDS's can name other hosts.
ISOLATED := env -u ROS_STATIC_PEERS -u ROS_DISCOVERY_SERVER -u FASTDDS_BUILTIN_TRANSPORTS \
  -u FASTRTPS_DEFAULT_PROFILES_FILE -u FASTDDS_DEFAULT_PROFILES_FILE \
  RMW_IMPLEMENTATION=rmw_fastrtps_cpp ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
MACHINE ?= $(shell uname -m)

.PHONY: setup supported system demo test lint docs colcon

setup: $(STAMP)

# Before any download, as torch's is several GB.
supported:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { echo "planet_ros needs \
	Python 3.11 or later; use ROS 2 Jazzy or later, or with no ROS sourced give PYTHON=python3.11"; exit 2; }
	@[ -n "$(ROS_DISTRO)" ] || [ "$(MACHINE)" = x86_64 ] || { echo "PyPI has no ROS 2 for $(MACHINE); \
	source ROS 2 Jazzy or later first, or to train from bags without ROS run: pip install ."; exit 2; }

system: supported
	@if [ "$$(dpkg-query -W -f='$${db:Status-Status}\n' $(SYSTEM_PACKAGES) 2>/dev/null \
	    | grep -cx installed)" -lt $(words $(SYSTEM_PACKAGES)) ]; then \
	  $(SUDO) apt-get update && \
	  $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y $(SYSTEM_PACKAGES); \
	fi

$(STAMP): requirements/python.txt requirements/ros-$(WHEELS).txt setup.py | system
	$(PYTHON) -m venv --clear $(if $(ROS_DISTRO),--system-site-packages) $(VENV)
	# With its dependencies, because a CUDA build of torch has more of them than the lock file.
	$(BIN)/pip install --constraint requirements/python.txt $$(grep '^torch==' requirements/python.txt)
	$(BIN)/pip install --no-deps -r requirements/python.txt
	$(if $(ROS_DISTRO),,$(BIN)/pip install --no-deps --require-hashes -r requirements/ros-$(WHEELS).txt)
	$(BIN)/pip install --no-deps --no-build-isolation --use-pep517 --editable .
	touch $@

demo: setup
	$(ISOLATED) ROS_DOMAIN_ID=76 $(BIN)/planet run --episodes 8 \
	  --run-dir runs/demo-$$(date +%Y%m%d-%H%M%S) --gif runs/demo.gif

test: setup
	$(ISOLATED) ROS_DOMAIN_ID=77 $(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python -m planet_ros.config.reference docs

# Built by the venv's Python, so that the installed scripts find torch.
colcon: setup
	$(BIN)/python -m colcon list --paths . | grep -F ros.ament_python
	$(BIN)/python -m colcon build --paths .
