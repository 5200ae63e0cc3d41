# GNOME Shell, with a dock and a window list. punktd-desktop reads this file.
# shellcheck shell=bash disable=SC2034,SC2154

# shellcheck source=/dev/null
source "$sessions/mutter.sh"
needs=(gnome-shell dconf)
panel=()

# The user's settings go to a database of this desktop's own, over the defaults in gnome.ini. The
# lock screen stays off, since an account that logs in by key may have no password to open it.
prepare_session() {
	local defaults=$folder/dconf-defaults
	mkdir -p "$defaults.d/locks"
	cp "$sessions/gnome.ini" "$defaults.d/"
	{
		printf '[org/gnome/desktop/input-sources]\nsources=[("xkb", "%s")]\n' \
			"${layout:-us}${variant:++$variant}"
		# Root is greeted with a warning, which only Do Not Disturb holds back.
		[[ $UID != 0 ]] || printf '[org/gnome/desktop/notifications]\nshow-banners=false\n'
	} >"$defaults.d/options.ini"
	printf '/org/gnome/desktop/%s\n' lockdown/disable-lock-screen screensaver/lock-enabled \
		session/idle-delay ${keyboard:+input-sources/sources} >"$defaults.d/locks/locks"
	dconf compile "$defaults" "$defaults.d"
	printf '%s\n' "user-db:punktd_${name//[.-]/_}" "file-db:$defaults" >"$folder/dconf-profile"
	export DCONF_PROFILE=$folder/dconf-profile GSETTINGS_BACKEND=dconf XDG_CURRENT_DESKTOP=GNOME
	# Or else it says, once, that it cannot lock.
	mkdir -p "${XDG_DATA_HOME:-$HOME/.local/share}/gnome-shell"
	touch "${XDG_DATA_HOME:-$HOME/.local/share}/gnome-shell/lock-warning-shown"
}

# The shell does not start without a system bus, which a container lacks. An empty one will do.
provide_system_bus() {
	dbus-send --system --dest=org.freedesktop.DBus / org.freedesktop.DBus.Peer.Ping 2>/dev/null &&
		return
	export DBUS_SYSTEM_BUS_ADDRESS=unix:path=$folder/system-bus
	start system-bus dbus-daemon --session --nofork --address="$DBUS_SYSTEM_BUS_ADDRESS"
	await D-Bus test -S "$folder/system-bus"
}

# The shell opens in its overview, unless the dock has loaded in time to prevent that. Only its log
# tells when it has got so far.
filter_log() {
	local line
	{
		while IFS= read -r line && printf '%s\n' "$line"; do
			[[ $line != *'GNOME Shell started'* ]] || break
		done
		ask_bus --dest=org.gnome.Shell /org/gnome/Shell org.freedesktop.DBus.Properties.Set \
			string:org.gnome.Shell string:OverviewActive variant:boolean:false >/dev/null &
		cat
	} | hide_keys
}

# It takes its names on the bus long before it has loaded.
shell_answers() {
	ask_bus --dest=org.gnome.Shell /org/gnome/Shell org.freedesktop.DBus.Properties.Get \
		string:org.gnome.Shell string:ShellVersion >/dev/null
}

start_compositor() {
	provide_system_bus
	start_mutter gnome-shell
	await "GNOME Shell" shell_answers
}

# The shell is its own panel.
run_panel() {
	open_terminal
	keep_running sleep infinity
}
