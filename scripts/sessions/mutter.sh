# A bare Mutter with one terminal, for kiosks and tests. punktd-desktop reads this file.
# shellcheck shell=bash disable=SC2034,SC2154

needs=(mutter)
panel=(foot)

# Mutter on its own always asks for the layout us. With these rules, that gives the user's.
prepare_session() {
	[[ $keyboard ]] || return 0
	mkdir -p "$folder/xkb/rules"
	printf '! model layout = %s\n  * * = %s\n' keycodes 'evdev+aliases(qwerty)' types complete \
		compat complete symbols "pc+$keyboard+inet(evdev)" >"$folder/xkb/rules/evdev"
}

# Mutter warns of each key that it cannot press, with its code. That may be part of a password.
hide_keys() {
	grep --line-buffered --text -vE 'keyval|virtual .*key' >&2
}

filter_log() {
	hide_keys
}

# start_mutter PROGRAM [VARIABLE=VALUE...]: Mutter, or a shell that is built on it.
start_mutter() {
	local options=(--headless --wayland --wayland-display wayland-0)
	options+=("${monitors[@]/#/--virtual-monitor=}")
	# Some builds lack this option.
	$x11 || [[ $("$1" --help) != *--no-x11* ]] || options+=(--no-x11)
	# The filter ends with Mutter.
	start compositor "${@:2}" "$1" "${options[@]}" \
		2> >(trap '' TERM INT HUP && exec 9<&- && filter_log)
	await "$1" is_on_bus org.gnome.Mutter.ScreenCast
	! $x11 || await Xwayland find_xwayland
}

find_xwayland() {
	XAUTHORITY=$(compgen -G "$folder/.mutter-Xwaylandauth.*") && export XAUTHORITY && find_x_display
}

# Without this feature, Mutter 48 can leave a window that fills the monitor at twice its size when
# the scale rises. Mutter reads the variable from version 47 on.
start_compositor() {
	local features=${MUTTER_DEBUG_EXPERIMENTAL_FEATURES-scale-monitor-framebuffer}
	start_mutter mutter GSETTINGS_BACKEND=memory XKB_CONFIG_EXTRA_PATH="$folder/xkb" \
		MUTTER_DEBUG_EXPERIMENTAL_FEATURES="$features"
}

has_monitor() {
	[[ $(ask_bus --dest=org.gnome.Mutter.DisplayConfig /org/gnome/Mutter/DisplayConfig \
		org.gnome.Mutter.DisplayConfig.GetCurrentState) == *is-current* ]]
}

# Nothing else could open one.
run_panel() {
	keep_running foot --maximized --log-level=error
}
