/**:
  ros__parameters:
    sim:
      task: walker-walk
      action_repeat: 2  # a command every 50 ms
    control:
      budget: 0.02  # seconds from a frame to its command; training has the same delay
