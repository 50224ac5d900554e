"""Between ROS messages and arrays, live or recorded. No rclpy."""
