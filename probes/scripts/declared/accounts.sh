# shellcheck shell=sh disable=SC2086
# Reads:  /etc/passwd and /etc/group, or the system's account database.
# Writes: nothing.
# Runs:   getent, id.

# tell_accounts ROWS leaves out the password, the full name and a group's members.
tell_accounts() {
	IFS=$newline
	for row in $1; do
		IFS=:
		set -- $row
		tell "account $1:$3:${7-}"
	done
	IFS=' '
}

# look_up DATABASE FIELD…
look_up() {
	database=$1
	shift
	if [ ! -r "/etc/$database" ] || have dscl; then
		tell "error /etc/$database can't be read, or does not hold this system's accounts"
	elif have getent; then
		ask_getent "$@"
	else
		want "$@"
		while IFS= read -r line || [ -n "$line" ]; do
			is_wanted "${line%%:*}" && tell_accounts "$line"
		done <"/etc/$database"
	fi
}

# musl's getent stops at the first name that it lacks. The id 0 comes last, to show that it did not.
ask_getent() {
	plain='' odd=''
	for field; do
		case $field in
		*\\* | root | wheel) odd="$odd $field" ;;
		*) plain="$plain $field" ;;
		esac
	done
	rows=$(getent "$database" $plain 0)
	case ${rows##*"$newline"} in
	root:* | wheel:*) tell_accounts "$rows" ;;
	*) odd="$odd$plain 0" ;;
	esac
	for field in $odd; do
		decode "$field"
		case $text in
		-*) rows=$(getent "$database" -- "$text") ;;
		*) rows=$(getent "$database" "$text") ;;
		esac
		case $?/$field in
		0/*) tell_accounts "$rows" ;;
		*/0 | [!2]/*) tell 'error getent does not work' ;;
		esac
	done
}

ask_users() { look_up passwd "$@"; }
ask_groups() { look_up group "$@"; }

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
