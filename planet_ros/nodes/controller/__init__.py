"""The controller node and its parts. Its I/O process lives here too, so this imports nothing."""
