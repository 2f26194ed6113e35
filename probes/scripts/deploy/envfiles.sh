# shellcheck shell=sh disable=SC2086
# Reads:  a unit's settings, and the state of an app that was deployed to a folder above a log.
# Writes: nothing.
# Runs:   cat, id, systemctl show.

# Which env files a log may quote. The host alone says so: masking shows whether a log's text is in a file,
# so a client that could name the file could guess at its contents.

# env_files has one path in a line. unmaskable says why the log must not be sent.
env_files=
unmaskable=
app_found=no

add_env_file() {
	case $nl$env_files in *"$nl$1$nl"*) return ;; esac
	if [ -f "$1" ] && [ -r "$1" ]; then env_files=$env_files$1$nl; fi
}

# find_app_env_files PATH looks for an app in each folder above it.
find_app_env_files() {
	folder=$1
	while [ "$folder" != "${folder%/*}" ]; do
		folder=${folder%/*}
		set +f
		set -- "$folder"/.spark-remote-*
		set -f
		for own; do
			[ ! -d "$own/locks" ] || add_app_env_files
		done
	done
}

# add_app_env_files takes those of the good releases, and those that any release was started with.
add_app_env_files() {
	app_found=yes
	known_files=$env_files
	IFS=' '
	state=
	[ ! -f "$own/state" ] || state=$(cat "$own/state")
	for release in $state; do
		IFS=,
		set -- $release
		decode "${5-}"
		add_env_file "$folder/$text"
	done
	IFS=' '
	set +f
	for link in "$own"/env-*; do add_env_file "$link"; done
	set -f
	[ "$env_files" != "$known_files" ] || return 0
	# Another account could name any file of ours.
	# shellcheck disable=SC3067
	if [ -L "$own" ] || [ ! -O "$own" ]; then
		unmaskable="it belongs to an app of another account, which alone can mask its env_file"
	fi
}

# find_unit_env_files --system|--user UNIT
find_unit_env_files() {
	export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}"
	IFS=$nl
	for setting in $(systemctl "$1" show -p EnvironmentFiles -p WorkingDirectory -- "$2"); do
		case $setting in
		WorkingDirectory=/*) find_app_env_files "${setting#*=}" ;;
		EnvironmentFile*=/*)
			IFS=$nl
			setting=${setting%" (ignore_errors="*}
			set +f
			for match in ${setting#*=}; do add_env_file "$match"; done
			set -f
			;;
		esac
	done
	IFS=' '
	case $app_found$1,$2 in
	no--user,spark-remote-*)
		unmaskable="systemd does not know this app now, so its env_file can't be masked; use journalctl --user there"
		;;
	esac
}
