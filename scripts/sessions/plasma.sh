# KDE's KWin, with Plasma's shell as its panel. punktd-desktop reads this file.
# shellcheck shell=bash disable=SC2034,SC2154

needs=(kwin_wayland)
panel=(plasmashell)

prepare_session() {
	local each
	[[ ${#monitors[@]} -gt 0 ]] || monitors=(1920x1080)
	for each in "${monitors[@]}"; do
		[[ ${each%@60} == "${monitors[0]%@*}" ]] ||
			fail "KWin's own monitors are all of one size, and at 60 Hz" 2
	done
	export XDG_CURRENT_DESKTOP=KDE KDE_FULL_SESSION=true QT_QPA_PLATFORM=wayland
	[[ ! -e /etc/xdg/menus/plasma-applications.menu ]] || export XDG_MENU_PREFIX=plasma-
}

start_compositor() {
	local kwin size=${monitors[0]%@*} options=()
	kwin=$(command -v kwin_wayland)
	# The file asks for a capability that containers lack, and that a plain copy does without.
	if ! "$kwin" --version &>/dev/null; then
		cp "$kwin" "$folder/"
		kwin=$folder/kwin_wayland
	fi
	[[ $(compgen -G '/dev/dri/*') && $("$kwin" --version) != *\ 5.* ]] ||
		say "there will be no picture: a headless KWin gives one from version 6 on, with a GPU"
	! $x11 || options+=(--xwayland)
	# As on the other sessions, any program that can reach this desktop may capture it.
	start compositor KWIN_WAYLAND_NO_PERMISSION_CHECKS="${KWIN_WAYLAND_NO_PERMISSION_CHECKS-1}" \
		"$kwin" --virtual --no-lockscreen --socket wayland-0 --width "${size%x*}" \
		--height "${size#*x}" --output-count ${#monitors[@]} "${options[@]}"
	await KWin has_monitor
	! $x11 || await Xwayland find_x_display
}

has_monitor() {
	ask_bus --dest=org.kde.KWin /KWin org.kde.KWin.currentDesktop >/dev/null
}

run_panel() {
	open_terminal
	keep_running plasmashell
}
