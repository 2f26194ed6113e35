# shellcheck shell=sh disable=SC2086
# Reads:  /etc/passwd and /etc/group, or the system's account database.
# Writes: nothing.
# Runs:   getent, id, and what directory.sh runs.

# tell_account ROW tells "POSITION NAME:ID:GID:HOME:SHELL". It leaves out the password, the full name and members.
tell_account() {
	IFS=:
	set -- $1
	IFS=' '
	if [ "$database" = passwd ]; then
		tell "$position $1:${3-}:${4-}:${6-}:${7-}"
	else
		tell "$position $1:${3-}:::"
	fi
}

tell_miss() {
	tell "$position none"
	misses=yes
}

# read_account NAME stands in for getent, and exits as it does.
read_account() {
	while IFS= read -r line || [ -n "$line" ]; do
		[ "${line%%:*}" = "$1" ] || continue
		printf %s "$line"
		return 0
	done <"/etc/$database"
	return 2
}

# get_account NAME replaces the subshell that calls it, which saves a process.
get_account() { if have getent; then exec getent "$database" "$1"; else read_account "$1"; fi; }

# ask_together NAME… starts getent once. It fails unless each row has the very name that was asked.
# musl's getent stops at the first name that it lacks. The id 0 comes last, to show that it did not.
ask_together() {
	rows=$(getent "$database" "$@" 0)$nl
	found=''
	for name; do
		case $rows in
		"$name":*"$nl"?*)
			found=$found${rows%%"$nl"*}$nl
			rows=${rows#*"$nl"}
			;;
		"$name":*) return 1 ;;
		*) found=${found}none$nl ;;
		esac
	done
	case $rows in *"$nl"?*) return 1 ;; root:* | wheel:*) ;; *) return 1 ;; esac
	IFS=$nl
	for row in $found; do
		position=$((position + 1))
		if [ "$row" = none ]; then tell_miss; else tell_account "$row"; fi
	done
}

# ask_apart NAME… trusts each answer, since a directory service may give a name in another spelling.
ask_apart() {
	# A getent that knows nobody would make every name look absent.
	if have getent && ! getent "$database" 0 >/dev/null; then tell 'error getent does not work'; fi
	for name; do
		position=$((position + 1))
		row=$(get_account "$name")
		case $? in
		0) tell_account "$row" ;;
		2) tell_miss ;;
		*) tell 'error getent does not work' ;;
		esac
	done
}

# look_up DATABASE FIELD…
look_up() {
	database=$1
	shift
	if [ ! -r "/etc/$database" ] || have dscl; then
		tell "error /etc/$database can't be read, or does not hold this system's accounts"
		return
	fi
	for field; do
		decode "$field"
		shift
		set -- "$@" "$text"
	done
	position=0
	misses=''
	ask_together "$@" || ask_apart "$@"
	[ -z "$misses" ] || tell_directories
}

ask_passwd() { look_up passwd "$@"; }
ask_group() { look_up group "$@"; }

ask_memberships() {
	decode "$1"
	if ! line=$(id -- "$text"); then
		tell 'error id does not know the user'
		return
	fi
	line=${line% context=*}
	primary=${line#* gid=}
	IFS=,
	for group in ${primary%% groups=*} ${line#* groups=}; do tell "group $group"; done
}
