"""Finding, reading, writing and describing bags. No ROS."""
