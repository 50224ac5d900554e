/**:
  ros__parameters:
    sim:
      task: ball_in_cup-catch
      action_repeat: 4  # a command every 80 ms
    control:
      budget: 0.015  # seconds from a frame to its command; training has the same delay
