"""Training, the gate, checkpoints and evaluation. No rclpy."""
