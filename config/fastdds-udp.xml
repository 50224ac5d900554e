<?xml version="1.0" encoding="UTF-8"?>
<!-- For the nodes that may be killed and restarted while the robot moves. They listen on UDP only:
     whoever sends to a dead process's shared memory can block for a third of a second, or more. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>for_sending_weights</transport_id>
      <type>SHM</type>
      <segment_size>4194304</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="planet_ros_udp" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>
      <userTransports><transport_id>for_sending_weights</transport_id></userTransports>
    </rtps>
  </participant>
  <data_writer profile_name="planet_ros_udp_writer" is_default_profile="true">
    <times><heartbeatPeriod><sec>0</sec><nanosec>50000000</nanosec></heartbeatPeriod></times>
  </data_writer>
</profiles>
