# shellcheck shell=sh disable=SC2086
# Reads:  logind's settings, /var/lib/systemd/linger, /proc/self/cgroup, the env file, and the shared paths.
# Writes: nothing.
# Runs:   grep, id, loginctl show-user, ls, readlink, sed.

# What would stop a release on this host. Each finding goes to "object": a plan lists them all,
# and a deploy ends at the first.

# check_needs judges the settings that are loaded.
check_needs() {
	case $runner in
	systemd) check_systemd ;;
	process) if dies_with_login; then object login-kills; fi ;;
	esac
	check_env_file
	each_shared check_shared_path
	if [ -n "$health" ] && ! is_healthy 1; then
		case $why in needs*) object "tool ${why#needs }" ;; esac
	fi
}

# bash keeps a few names, such as UID, for itself.
can_be_set() { [ "$runner" != process ] || (export "$_name=1"); }

check_writable() {
	for folder in "$root" "$root/releases" "$own" "$own/locks" "$own/lists" "$own/forth" "$own/back"; do
		if [ -d "$folder" ] && [ ! -w "$folder" ]; then object "read-only $folder"; fi
	done
}

check_systemd() {
	have systemctl || object 'tool systemctl'
	[ ! -e "$unit_file" ] || is_our_unit || object unit
	user=$(id -un)
	[ ! -e "/var/lib/systemd/linger/$user" ] || return 0
	[ "$(loginctl show-user -p Linger "$user")" = Linger=yes ] || object "linger $user"
}

# dies_with_login follows logind's own rule for ending a login's processes.
dies_with_login() {
	grep -q '/session-[^/]*\.scope' /proc/self/cgroup || return
	logind=$(loginctl show-user </dev/null)
	spared=$(logind_setting KillExcludeUsers)
	chosen=$(logind_setting KillOnlyUsers)
	user=$(id -un)
	case " ${spared:-root} " in *" $user "*) return 1 ;; esac
	case " $chosen " in
	*" $user "*) return 0 ;;
	'  ') [ "$(logind_setting KillUserProcesses)" = yes ] ;;
	*) return 1 ;;
	esac
}

logind_setting() { printf '%s\n' "$logind" | sed -n "s/^$1=//p"; }

check_env_file() {
	[ -n "$env_file" ] || return 0
	if [ -f "$env_file" ] && [ -r "$env_file" ]; then
		each_variable can_be_set <"$env_file" || object "env-line $_number"
	else
		object env-missing
	fi
}

# each_shared FUNCTION calls it for each shared path, and stops at a failure. It sets $name to the path,
# $kept to its place in shared/, and $link to the way there from a release. A folder's $spelled ends in a slash.
each_shared() {
	for encoded in $shared; do
		decode "$encoded"
		spelled=$text
		name=${text%/}
		kept=$root/shared/$name
		link=../$(printf %s "$name/" | sed 's|[^/]*/|../|g')shared/$name
		"$1" || return
	done
}

check_shared_path() {
	judge_live_path
	case $found in
	fixed | both) is_rollback || object "shared-$found $name" ;;
	data) say moves "$name" ;;
	esac
	return 0
}

# judge_live_path sets $found to what the live release has at the shared path:
#   link     our link
#   nothing  nothing that the app wrote
#   data     data that can be moved
#   both     data, while shared/ has some too
#   fixed    a mount or another's link, which can't be moved
judge_live_path() {
	place=$root/releases/$live/$name
	if is_linked "$live"; then
		found='link'
	elif ! exists "$place"; then
		found=nothing
	elif passes_a_link "$live" || has_mount "$place"; then
		found=fixed
	elif ! holds_data; then
		found=nothing
	elif ! exists "$kept"; then
		found=data
	elif is_empty_folder "$kept" && ! has_mount "$kept"; then
		found=data
	else
		found=both
	fi
}

# shellcheck disable=SC3013
is_linked() { [ "$(readlink "$root/releases/$1/$name")" = "$link" ] || [ "$root/releases/$1/$name" -ef "$kept" ]; }

# passes_a_link ID: the shared path, or a folder above it in that release, is a link.
passes_a_link() {
	step=./$name
	while [ "$step" != . ]; do
		[ ! -L "$root/releases/$1/$step" ] || return 0
		step=${step%/*}
	done
	return 1
}

has_mount() { [ -n "$(cd "$1" && list_mounts)" ]; }

is_empty_folder() { is_folder "$1" && [ -z "$(ls -A "$1" || echo unreadable)" ]; }

# SQLite keeps these beside a database. Its newest rows may be in them alone, even once the app has stopped.
journals='-wal -journal'

holds_data() {
	! is_empty_folder "$place" || return
	has_list "$live" || return 0
	for ending in '' $journals; do
		[ -e "$place$ending" ] || continue
		if compare "$live" differences "./$name$ending" | grep -q -e ^added -e ^changed; then return 0; fi
	done
	return 1
}
