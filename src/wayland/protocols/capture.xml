<?xml version="1.0" encoding="UTF-8"?>
<!-- wlr-screencopy, ext-image-capture-source and ext-image-copy-capture. -->
<protocol name="capture">
  <interface name="zwlr_screencopy_manager_v1" version="3">
    <request name="capture_output">
      <arg name="id" type="new_id" interface="zwlr_screencopy_frame_v1"/>
      <arg name="with_cursor" type="int"/><arg name="output" type="object" interface="wl_output"/>
    </request>
    <request name="capture_output_region">
      <arg name="id" type="new_id" interface="zwlr_screencopy_frame_v1"/>
      <arg name="with_cursor" type="int"/><arg name="output" type="object" interface="wl_output"/>
      <arg name="x" type="int"/><arg name="y" type="int"/><arg name="width" type="int"/>
      <arg name="height" type="int"/>
    </request>
    <request name="destroy" type="destructor"/>
  </interface>
  <interface name="zwlr_screencopy_frame_v1" version="3">
    <request name="copy"><arg name="buffer" type="object" interface="wl_buffer"/></request>
    <request name="destroy" type="destructor"/>
    <event name="buffer">
      <arg name="format" type="uint"/><arg name="width" type="uint"/>
      <arg name="height" type="uint"/><arg name="stride" type="uint"/>
    </event>
    <event name="flags"><arg name="flags" type="uint"/></event>
    <event name="ready">
      <arg name="seconds_high" type="uint"/><arg name="seconds_low" type="uint"/>
      <arg name="nanoseconds" type="uint"/>
    </event>
    <event name="failed"/>
    <request name="copy_with_damage" since="2">
      <arg name="buffer" type="object" interface="wl_buffer"/>
    </request>
    <event name="damage" since="2">
      <arg name="x" type="uint"/><arg name="y" type="uint"/><arg name="width" type="uint"/>
      <arg name="height" type="uint"/>
    </event>
    <event name="linux_dmabuf" since="3">
      <arg name="format" type="uint"/><arg name="width" type="uint"/>
      <arg name="height" type="uint"/>
    </event>
    <event name="buffer_done" since="3"/>
  </interface>
  <interface name="ext_image_capture_source_v1" version="1">
    <request name="destroy" type="destructor"/>
  </interface>
  <interface name="ext_output_image_capture_source_manager_v1" version="1">
    <request name="create_source">
      <arg name="id" type="new_id" interface="ext_image_capture_source_v1"/>
      <arg name="output" type="object" interface="wl_output"/>
    </request>
    <request name="destroy" type="destructor"/>
  </interface>
  <interface name="ext_image_copy_capture_manager_v1" version="1">
    <request name="create_session">
      <arg name="id" type="new_id" interface="ext_image_copy_capture_session_v1"/>
      <arg name="source" type="object" interface="ext_image_capture_source_v1"/>
      <arg name="options" type="uint"/>
    </request>
    <request name="create_pointer_cursor_session">
      <arg name="id" type="new_id" interface="ext_image_copy_capture_cursor_session_v1"/>
      <arg name="source" type="object" interface="ext_image_capture_source_v1"/>
      <arg name="pointer" type="object" interface="wl_pointer"/>
    </request>
    <request name="destroy" type="destructor"/>
  </interface>
  <interface name="ext_image_copy_capture_cursor_session_v1" version="1">
    <request name="destroy" type="destructor"/>
  </interface>
  <interface name="ext_image_copy_capture_session_v1" version="1">
    <request name="create_frame">
      <arg name="id" type="new_id" interface="ext_image_copy_capture_frame_v1"/>
    </request>
    <request name="destroy" type="destructor"/>
    <event name="buffer_size">
      <arg name="width" type="uint"/><arg name="height" type="uint"/>
    </event>
    <event name="shm_format"><arg name="format" type="uint"/></event>
    <event name="dmabuf_device"><arg name="device" type="array"/></event>
    <event name="dmabuf_format">
      <arg name="format" type="uint"/><arg name="modifiers" type="array"/>
    </event>
    <event name="done"/>
    <event name="stopped"/>
  </interface>
  <interface name="ext_image_copy_capture_frame_v1" version="1">
    <request name="destroy" type="destructor"/>
    <request name="attach_buffer"><arg name="buffer" type="object" interface="wl_buffer"/></request>
    <request name="damage_buffer">
      <arg name="x" type="int"/><arg name="y" type="int"/><arg name="width" type="int"/>
      <arg name="height" type="int"/>
    </request>
    <request name="capture"/>
    <event name="transform"><arg name="transform" type="uint"/></event>
    <event name="damage">
      <arg name="x" type="int"/><arg name="y" type="int"/><arg name="width" type="int"/>
      <arg name="height" type="int"/>
    </event>
    <event name="presentation_time">
      <arg name="seconds_high" type="uint"/><arg name="seconds_low" type="uint"/>
      <arg name="nanoseconds" type="uint"/>
    </event>
    <event name="ready"/>
    <event name="failed"><arg name="reason" type="uint"/></event>
  </interface>
</protocol>
