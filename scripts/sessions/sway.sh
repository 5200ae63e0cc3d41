# sway with floating windows, and Waybar as its panel. punktd-desktop reads this file.
# shellcheck shell=bash disable=SC2034,SC2154

needs=(sway swaymsg)
panel=(waybar wofi foot jq)
# Not the config of the user's real session, which may start a screen locker.
settings=${XDG_CONFIG_HOME:-$HOME/.config}/punktd-desktop
# Debian reserves this id, so no other process has it.
UNPRIVILEGED=65533

# Before 1.8, sway does not run as root. It then gets an id with no rights, and serves root's
# programs from there.
must_drop_root() {
	[[ $UID == 0 && $(sway --version) =~ \ 1\.[0-7]([^0-9]|$) ]]
}

# write_config BACKGROUND
write_config() {
	local each rate number=0
	cat "$sessions/sway.conf"
	echo "output * background \"$1\" fill #27415c"
	for each in "${monitors[@]}"; do
		[[ $each == *@* ]] && rate=Hz || rate=
		echo "output HEADLESS-$((++number)) mode $each$rate"
	done
	$x11 || echo 'xwayland disable'
	[[ ! -e $settings/sway.conf ]] || cat "$settings/sway.conf"
}

prepare_session() {
	[[ ${#monitors[@]} -gt 0 ]] || monitors=(1920x1080)
	export XDG_CURRENT_DESKTOP=sway SWAYSOCK=$folder/sway.sock
}

# Xwayland lets in only its own user, and whoever has its cookie.
share_x_cookie() {
	export XAUTHORITY=$folder/sway/Xauthority
	{
		printf '\377\377\0\0\0\0\0\22MIT-MAGIC-COOKIE-1\0\20' # for any host and display
		head -c 16 /dev/urandom
	} >"$XAUTHORITY"
	printf '#!/bin/sh\nexec Xwayland "$@" -auth Xauthority\n' >"$folder/sway/Xwayland"
	chmod +x "$folder/sway/Xwayland"
}

# start_unprivileged VARIABLE=VALUE...
# That id has no way through root's folder, but can stay in the one that it starts in. Its config
# needs a whole path, and so lies in /tmp.
start_unprivileged() {
	local here=/proc/self/cwd
	mkdir "$folder/sway"
	cp "$sessions/background.svg" "$folder/sway/"
	! $x11 || share_x_cookie
	temporary=$(mktemp -p /tmp)
	write_config $here/background.svg >"$temporary"
	chown -R $UNPRIVILEGED "$folder/sway" "$temporary"
	ln -s sway/wayland-1 "$folder/wayland-0"
	ln -s sway/sway.sock "$SWAYSOCK"
	start compositor -C "$folder/sway" -i PATH="$PATH" "$@" WLR_RENDERER=pixman \
		XKB_DEFAULT_LAYOUT="$layout" XKB_DEFAULT_VARIANT="$variant" WLR_XWAYLAND=$here/Xwayland \
		XDG_RUNTIME_DIR=$here XDG_CACHE_HOME=$here SWAYSOCK=sway.sock \
		setpriv --reuid $UNPRIVILEGED --regid $UNPRIVILEGED --clear-groups --no-new-privs \
		--pdeathsig TERM sway --unsupported-gpu --config "$temporary"
}

start_compositor() {
	local variables=(WLR_BACKENDS=headless WLR_LIBINPUT_NO_DEVICES=1
		WLR_HEADLESS_OUTPUTS="${#monitors[@]}")
	if must_drop_root; then
		start_unprivileged "${variables[@]}"
	else
		has_gpu || variables+=(WLR_RENDERER=pixman)
		write_config "$sessions/background.svg" >"$folder/sway.conf"
		ln -s wayland-1 "$folder/wayland-0"
		start compositor "${variables[@]}" sway --unsupported-gpu --config "$folder/sway.conf"
	fi
	await sway has_monitor
	! $x11 || await Xwayland find_x_display
}

has_monitor() {
	[[ $(swaymsg --raw --type get_outputs 2>/dev/null) == *current_mode* ]]
}

# own_or_default FILE
own_or_default() {
	[[ -e $settings/$1 ]] && echo "$settings/$1" || echo "$sessions/$1"
}

# sway leaves floating windows where they were when a monitor shrinks to a viewer's window, which
# may be outside it. Before 1.8 it has no event for that.
keep_windows_in_sight() {
	local before='' now
	while sleep 1; do
		now=$(swaymsg --pretty --type get_outputs)
		[[ $now == "$before" ]] || swaymsg --type get_tree | jq -rf "$sessions/fit-windows.jq" |
			xargs -rd '\n' -n 1 swaymsg --quiet --
		before=$now
	done
}

run_panel() {
	export -f keep_windows_in_sight
	start watcher sessions="$sessions" bash -c keep_windows_in_sight
	export -nf keep_windows_in_sight
	open_terminal
	keep_running waybar --log-level error --config "$(own_or_default waybar.json)" \
		--style "$(own_or_default waybar.css)"
}
