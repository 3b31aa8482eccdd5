import sys

from aquamds_ros.cli import main

sys.exit(main())
