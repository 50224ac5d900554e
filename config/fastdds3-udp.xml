<?xml version="1.0" encoding="UTF-8"?>
<!-- For the nodes that may be killed and restarted while the robot moves. They use UDP only, as
     opening a process's shared memory can block for a third of a second, or more if it is dead. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <!-- A new node is told of every topic at once, which overflows the default buffer. -->
    <transport_descriptor>
      <transport_id>roomy_udp</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>4194304</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="planet_ros_udp" is_default_profile="true">
    <rtps>
      <!-- The discovery range LOCALHOST adds shared memory. With this, nobody sends to it. -->
      <defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>
      <userTransports><transport_id>roomy_udp</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
  <data_writer profile_name="planet_ros_udp_writer" is_default_profile="true">
    <times><heartbeat_period><sec>0</sec><nanosec>50000000</nanosec></heartbeat_period></times>
  </data_writer>
</profiles>
