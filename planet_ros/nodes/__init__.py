"""The ROS 2 nodes: the only rclpy, and thin."""
