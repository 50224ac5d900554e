# The simulated rover of `planet rover`. To the controller it is a robot like any other.
/**:
  ros__parameters:
    rate: 5
    run: {namespace: /planet_sim/rover}
    camera: {topic: camera/image_raw}
    command:
      topic: cmd_vel
      type: Twist
      fields: [linear.x, angular.z]
      low: [-0.3, -1.5]
      high: [0.5, 1.5]
      hold: 0.5
    control: {budget: 0.05}
    reward:
      function: rover_reward.py:reward
      inputs: [odom, marker]  # for labelling only: the model sees the camera alone
