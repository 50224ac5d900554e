"""What the controller does between a frame and a command. No rclpy."""
