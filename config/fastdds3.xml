<?xml version="1.0" encoding="UTF-8"?>
<!-- The controller loads this, unless the user has a profile. A robot's own nodes should too. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <!-- The default segment of 0.5 MB loses most of a set of weights, or of a VGA frame. -->
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="planet_ros" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <!-- A node that starts learns of this one at its next announcement, by default 3 s away. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>150000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
  <data_writer profile_name="planet_ros_writer" is_default_profile="true">
    <!-- A lost reliable message is noticed at the next heartbeat, by default 3 s away. -->
    <times>
      <heartbeat_period>
        <sec>0</sec>
        <nanosec>50000000</nanosec>
      </heartbeat_period>
    </times>
  </data_writer>
</profiles>
