# A wheeled base. Copy this, and change the names and numbers to your robot's.
/**:
  ros__parameters:
    rate: 10  # commands per second; the camera must be at least this fast
    camera:
      topic: /camera/color/image_raw
      type: Image  # or CompressedImage
      # crop: [80, 0, 480, 480]  # left, top, width, height; unset: the largest centred square
    # extra_cameras:
    #   depth: {topic: /camera/depth/image_rect_raw, depth_range: [0.2, 5.0]}
    # state:
    #   wheels: {topic: /odom, type: Odometry, fields: [twist.twist.linear.x, twist.twist.angular.z]}
    command:
      topic: /cmd_vel  # with a mux: its input of the lowest priority
      type: TwistStamped  # Jazzy's diff_drive_controller takes no plain Twist; bags may have either
      fields: [linear.x, angular.z]
      low: [-0.1, -1.0]  # m/s, rad/s
      high: [0.3, 1.0]
      hold: 0.5  # the base's own command time-out, in seconds
      # applied_topic: /cmd_vel_out  # the mux's output, so that overrides are learned as they were
    reward:
      topic: /reward  # std_msgs/Float64, zeros included; or in its place:
      # function: reward.py:reward  # a file beside this one
      # inputs: [/odom]
    safety:
      max_change: [1.0, 4.0]  # m/s and rad/s, per second
      estop_topic: /estop  # needs a publisher; leave this out if you have no button
