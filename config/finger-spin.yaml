/**:
  ros__parameters:
    sim:
      task: finger-spin
      action_repeat: 2  # a command every 40 ms
    control:
      budget: 0.015  # seconds from a frame to its command; training has the same delay
