"""`python -m planet_ros` is the `planet` command."""

import sys

from planet_ros.cli.main import main

sys.exit(main())
