"""Bags, episodes and replay. No rclpy."""
