# A position-controlled arm. Copy this, and change the names and numbers to your robot's.
/**:
  ros__parameters:
    rate: 10
    camera:
      topic: /scene_camera/image_raw/compressed
      type: CompressedImage
    extra_cameras:
      wrist: {topic: /wrist_camera/image_raw}
    state:
      joints:  # the model gets these with each frame
        topic: /joint_states
        type: JointState
        fields: [position.shoulder, position.elbow, position.wrist]
    command:
      topic: /joint_trajectory_controller/joint_trajectory
      # For a forward_command_controller: Float64MultiArray, and its joints in its own order.
      type: JointTrajectory
      mode: position  # a stop holds the position; an array must say so
      fields: [shoulder, elbow, wrist]  # every joint of that controller
      low: [-1.5, -2.0, -3.0]  # rad
      high: [1.5, 2.0, 3.0]
      speed: [0.5, 0.5, 1.0]  # rad/s
      joints_topic: /joint_states  # at 10 Hz or more
    # extra_commands:
    #   gripper:  # open or shut, and it keeps its grip at a stop
    #     topic: /gripper_controller/commands
    #     mode: gripper
    #     fields: [finger]
    #     low: [0.0]
    #     high: [0.04]
    reward:
      topic: /reward
    safety:
      estop_topic: /estop  # needs a publisher; leave this out if you have no button
      # low: [-0.5, -1.0, -3.0]  # tighter limits for a first try, which need no new model
      # high: [0.5, 1.0, 3.0]
