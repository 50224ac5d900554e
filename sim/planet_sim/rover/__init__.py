"""A differential-drive robot with a forward camera. Its task is to reach a red marker."""

from planet_ros.config.schema import SIM_NAMESPACE

NAMESPACE = f"{SIM_NAMESPACE}/rover"
CAMERA, COMMAND, ODOMETRY, MARKER = "camera/image_raw", "cmd_vel", "odom", "marker"
