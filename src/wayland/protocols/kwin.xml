<?xml version="1.0" encoding="UTF-8"?>
<!-- KWin's screencast, fake input, key state and output management. -->
<protocol name="kwin">
  <interface name="zkde_screencast_unstable_v1" version="2">
    <enum name="pointer"><entry name="hidden" value="1"/><entry name="metadata" value="4"/></enum>
    <request name="stream_output">
      <arg name="id" type="new_id" interface="zkde_screencast_stream_unstable_v1"/>
      <arg name="output" type="object" interface="wl_output"/><arg name="pointer" type="uint"/>
    </request>
    <request name="stream_window">
      <arg name="id" type="new_id" interface="zkde_screencast_stream_unstable_v1"/>
      <arg name="window" type="string"/><arg name="pointer" type="uint"/>
    </request>
    <request name="destroy" type="destructor"/>
    <request name="stream_virtual_output" since="2">
      <arg name="id" type="new_id" interface="zkde_screencast_stream_unstable_v1"/>
      <arg name="name" type="string"/><arg name="width" type="int"/><arg name="height" type="int"/>
      <arg name="scale" type="fixed"/><arg name="pointer" type="uint"/>
    </request>
  </interface>
  <interface name="zkde_screencast_stream_unstable_v1" version="2">
    <request name="close" type="destructor"/>
    <event name="closed"/>
    <event name="created"><arg name="node" type="uint"/></event>
    <event name="failed"><arg name="reason" type="string"/></event>
  </interface>

  <interface name="org_kde_kwin_fake_input" version="4">
    <request name="authenticate">
      <arg name="application" type="string"/><arg name="reason" type="string"/>
    </request>
    <request name="pointer_motion"><arg name="x" type="fixed"/><arg name="y" type="fixed"/></request>
    <request name="button"><arg name="code" type="uint"/><arg name="pressed" type="uint"/></request>
    <request name="axis"><arg name="axis" type="uint"/><arg name="value" type="fixed"/></request>
    <request name="touch_down" since="2">
      <arg name="finger" type="uint"/><arg name="x" type="fixed"/><arg name="y" type="fixed"/>
    </request>
    <request name="touch_motion" since="2">
      <arg name="finger" type="uint"/><arg name="x" type="fixed"/><arg name="y" type="fixed"/>
    </request>
    <request name="touch_up" since="2"><arg name="finger" type="uint"/></request>
    <request name="touch_cancel" since="2"/>
    <request name="touch_frame" since="2"/>
    <request name="pointer_motion_absolute" since="3">
      <arg name="x" type="fixed"/><arg name="y" type="fixed"/>
    </request>
    <request name="keyboard_key" since="4">
      <arg name="code" type="uint"/><arg name="pressed" type="uint"/>
    </request>
  </interface>

  <interface name="org_kde_kwin_keystate" version="1">
    <enum name="key"><entry name="caps_lock" value="0"/><entry name="num_lock" value="1"/></enum>
    <enum name="state"><entry name="locked" value="2"/></enum>
    <request name="fetch_states"/>
    <event name="state"><arg name="key" type="uint"/><arg name="state" type="uint"/></event>
  </interface>

  <interface name="kde_output_order_v1" version="1">
    <event name="output"><arg name="name" type="string"/></event>
    <event name="done"/>
  </interface>

  <interface name="kde_output_device_registry_v2" version="21">
    <event name="finished" since="21"/>
    <event name="output" since="21">
      <arg name="id" type="new_id" interface="kde_output_device_v2"/>
    </event>
  </interface>
  <interface name="kde_output_device_v2" version="21">
    <event name="geometry">
      <arg name="x" type="int"/><arg name="y" type="int"/><arg name="width_mm" type="int"/>
      <arg name="height_mm" type="int"/><arg name="subpixel" type="int"/>
      <arg name="make" type="string"/><arg name="model" type="string"/>
      <arg name="transform" type="int"/>
    </event>
    <event name="current_mode">
      <arg name="mode" type="object" interface="kde_output_device_mode_v2"/>
    </event>
    <event name="mode"><arg name="id" type="new_id" interface="kde_output_device_mode_v2"/></event>
    <event name="done"/>
    <event name="scale"><arg name="scale" type="fixed"/></event>
    <event name="edid"><arg name="edid" type="string"/></event>
    <event name="enabled"><arg name="enabled" type="int"/></event>
    <event name="uuid"><arg name="uuid" type="string"/></event>
    <event name="serial_number"><arg name="number" type="string"/></event>
    <event name="eisa_id"><arg name="id" type="string"/></event>
    <event name="capabilities"><arg name="flags" type="uint"/></event>
    <event name="overscan"><arg name="percent" type="uint"/></event>
    <event name="vrr_policy"><arg name="policy" type="uint"/></event>
    <event name="rgb_range"><arg name="range" type="uint"/></event>
    <event name="name" since="2"><arg name="name" type="string"/></event>
    <event name="high_dynamic_range" since="3"><arg name="enabled" type="uint"/></event>
    <event name="sdr_brightness" since="3"><arg name="nits" type="uint"/></event>
    <event name="wide_color_gamut" since="3"><arg name="enabled" type="uint"/></event>
    <event name="auto_rotate_policy" since="4"><arg name="policy" type="uint"/></event>
    <event name="icc_profile_path" since="5"><arg name="path" type="string"/></event>
    <event name="brightness_metadata" since="6">
      <arg name="peak" type="uint"/><arg name="average" type="uint"/><arg name="least" type="uint"/>
    </event>
    <event name="brightness_overrides" since="6">
      <arg name="peak" type="int"/><arg name="average" type="int"/><arg name="least" type="int"/>
    </event>
    <event name="sdr_gamut_wideness" since="6"><arg name="wideness" type="uint"/></event>
    <event name="color_profile_source" since="7"><arg name="source" type="uint"/></event>
    <event name="brightness" since="8"><arg name="level" type="uint"/></event>
    <event name="color_power_tradeoff" since="10"><arg name="preference" type="uint"/></event>
    <event name="dimming" since="11"><arg name="factor" type="uint"/></event>
    <event name="replication_source" since="13"><arg name="uuid" type="string"/></event>
    <event name="ddc_ci_allowed" since="14"><arg name="allowed" type="uint"/></event>
    <event name="max_bits_per_color" since="15"><arg name="bits" type="uint"/></event>
    <event name="max_bits_per_color_range" since="15">
      <arg name="least" type="uint"/><arg name="most" type="uint"/>
    </event>
    <event name="automatic_max_bits_per_color_limit" since="15">
      <arg name="bits" type="uint"/>
    </event>
    <event name="edr_policy" since="16"><arg name="policy" type="uint"/></event>
    <event name="sharpness" since="17"><arg name="level" type="uint"/></event>
    <event name="priority" since="18"><arg name="rank" type="uint"/></event>
    <event name="auto_brightness" since="20"><arg name="enabled" type="uint"/></event>
    <request name="release" type="destructor" since="21"/>
    <event name="removed" since="21"/>
  </interface>
  <interface name="kde_output_device_mode_v2" version="21">
    <event name="size"><arg name="width" type="int"/><arg name="height" type="int"/></event>
    <event name="refresh"><arg name="millihertz" type="int"/></event>
    <event name="preferred"/>
    <event name="removed"/>
    <event name="flags" since="19"><arg name="flags" type="uint"/></event>
  </interface>

  <interface name="kde_output_management_v2" version="1">
    <request name="create_configuration">
      <arg name="id" type="new_id" interface="kde_output_configuration_v2"/>
    </request>
  </interface>
  <interface name="kde_output_configuration_v2" version="1">
    <request name="enable">
      <arg name="device" type="object" interface="kde_output_device_v2"/>
      <arg name="enabled" type="int"/>
    </request>
    <request name="mode">
      <arg name="device" type="object" interface="kde_output_device_v2"/>
      <arg name="mode" type="object" interface="kde_output_device_mode_v2"/>
    </request>
    <request name="transform">
      <arg name="device" type="object" interface="kde_output_device_v2"/>
      <arg name="transform" type="int"/>
    </request>
    <request name="position">
      <arg name="device" type="object" interface="kde_output_device_v2"/>
      <arg name="x" type="int"/><arg name="y" type="int"/>
    </request>
    <request name="scale">
      <arg name="device" type="object" interface="kde_output_device_v2"/>
      <arg name="scale" type="fixed"/>
    </request>
    <request name="apply"/>
    <request name="destroy" type="destructor"/>
    <event name="applied"/>
    <event name="failed"/>
  </interface>
</protocol>
