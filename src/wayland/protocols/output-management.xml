<?xml version="1.0" encoding="UTF-8"?>
<!-- wlr-output-management. -->
<protocol name="output_management">
  <interface name="zwlr_output_manager_v1" version="1">
    <request name="create_configuration">
      <arg name="id" type="new_id" interface="zwlr_output_configuration_v1"/>
      <arg name="serial" type="uint"/>
    </request>
    <event name="head"><arg name="id" type="new_id" interface="zwlr_output_head_v1"/></event>
    <event name="done"><arg name="serial" type="uint"/></event>
    <event name="finished"/>
  </interface>
  <interface name="zwlr_output_head_v1" version="1">
    <event name="name"><arg name="name" type="string"/></event>
    <event name="description"><arg name="description" type="string"/></event>
    <event name="physical_size">
      <arg name="width" type="int"/><arg name="height" type="int"/>
    </event>
    <event name="mode"><arg name="id" type="new_id" interface="zwlr_output_mode_v1"/></event>
    <event name="enabled"><arg name="enabled" type="int"/></event>
    <event name="current_mode">
      <arg name="mode" type="object" interface="zwlr_output_mode_v1"/>
    </event>
    <event name="position"><arg name="x" type="int"/><arg name="y" type="int"/></event>
    <event name="transform"><arg name="transform" type="int"/></event>
    <event name="scale"><arg name="scale" type="fixed"/></event>
    <event name="finished"/>
  </interface>
  <interface name="zwlr_output_mode_v1" version="1">
    <event name="size"><arg name="width" type="int"/><arg name="height" type="int"/></event>
    <event name="refresh"><arg name="millihertz" type="int"/></event>
    <event name="preferred"/>
    <event name="finished"/>
  </interface>
  <interface name="zwlr_output_configuration_v1" version="1">
    <request name="enable_head">
      <arg name="id" type="new_id" interface="zwlr_output_configuration_head_v1"/>
      <arg name="head" type="object" interface="zwlr_output_head_v1"/>
    </request>
    <request name="disable_head">
      <arg name="head" type="object" interface="zwlr_output_head_v1"/>
    </request>
    <request name="apply"/>
    <request name="test"/>
    <request name="destroy" type="destructor"/>
    <event name="succeeded"/>
    <event name="failed"/>
    <event name="cancelled"/>
  </interface>
  <interface name="zwlr_output_configuration_head_v1" version="1">
    <request name="set_mode">
      <arg name="mode" type="object" interface="zwlr_output_mode_v1"/>
    </request>
    <request name="set_custom_mode">
      <arg name="width" type="int"/><arg name="height" type="int"/>
      <arg name="millihertz" type="int"/>
    </request>
    <request name="set_position"><arg name="x" type="int"/><arg name="y" type="int"/></request>
    <request name="set_transform"><arg name="transform" type="int"/></request>
    <request name="set_scale"><arg name="scale" type="fixed"/></request>
  </interface>
</protocol>
