# shellcheck shell=sh
# Reads:  the state of declared services, /etc/runlevels and /run/openrc.
# Writes: nothing.
# Runs:   systemctl show, rc-service status, id, sed.

# A service is told as "POSITION LOAD,ACTIVE,DETAIL,BOOT", in systemd's words.

# show_units SCOPE FIELD…. systemctl prints one block for each unit, in order, with an empty line between.
show_units() {
	scope=$1
	shift
	asked=$#
	for field; do
		decode "$field"
		shift
		set -- "$@" "$text"
	done
	blocks=$(systemctl "$scope" show -p LoadState -p ActiveState -p SubState -p UnitFileState -- "$@") || return
	position=0 rows='' load='' active='' detail='' boot=''
	IFS=$newline
	for line in $(printf '%s\n\n' "$blocks" | sed 's/^$/end/'); do
		case $line in
		LoadState=*) load=${line#*=} ;;
		ActiveState=*) active=${line#*=} ;;
		SubState=*) detail=${line#*=} ;;
		UnitFileState=*) boot=${line#*=} ;;
		end)
			[ -n "$active" ] || return
			position=$((position + 1))
			rows="$rows$position $load,$active,$detail,$boot$newline"
			load=''
			active=''
			detail=''
			boot=''
			;;
		esac
	done
	[ $position = $asked ] || return
	for line in $rows; do tell "$line"; done
}

# The exit statuses are those of openrc-run's status command.
show_openrc() {
	tell openrc
	position=0
	for name; do
		position=$((position + 1))
		load=loaded
		boot=disabled
		if rc-service --exists "$name"; then
			rc-service --quiet "$name" status >/dev/null
			case $? in
			0) state=active,started ;;
			3) state=inactive,stopped ;;
			32) state=failed,crashed ;;
			*) state=changing,unknown ;;
			esac
		else
			load=not-found
			state=inactive,stopped
		fi
		for level in sysinit boot default; do [ -e "/etc/runlevels/$level/$name" ] && boot=enabled; done
		tell "$position $load,$state,$boot"
	done
}

# Without this file, OpenRC is installed but did not start the machine.
openrc_runs() { have rc-service && [ -e /run/openrc/softlevel ]; }

ask_services() {
	if openrc_runs; then
		show_openrc "$@"
	elif ! show_units --system "$@"; then
		tell 'error neither systemd nor OpenRC answers here'
	fi
}

ask_user_services() {
	export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}"
	show_units --user "$@" || tell "error systemd has no manager for this account; see loginctl enable-linger"
}
