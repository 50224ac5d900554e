/**:
  ros__parameters:
    sim:
      task: cheetah-run
      action_repeat: 4  # a command every 40 ms
    control:
      budget: 0.015  # seconds from a frame to its command; training has the same delay
