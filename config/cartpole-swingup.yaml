/**:
  ros__parameters:
    sim:
      task: cartpole-swingup
      action_repeat: 8  # a command every 80 ms
    control:
      budget: 0.025  # seconds from a frame to its command; training has the same delay
