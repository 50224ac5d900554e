"""The rover's task: face the marker, and be close to it."""

import math


def reward(moment):
    pose, marker = moment["odom"].pose.pose, moment["marker"].point
    east, north = marker.x - pose.position.x, marker.y - pose.position.y
    heading = 2 * math.atan2(pose.orientation.z, pose.orientation.w)
    facing = max(0.0, math.cos(math.atan2(north, east) - heading)) ** 4
    return facing * math.exp(-math.hypot(east, north) / 1.5)
