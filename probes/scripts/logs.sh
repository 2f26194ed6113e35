# shellcheck shell=sh
# Reads:  the last 50 lines of each file or unit that the target lists under logs.
# Writes: nothing.
# Runs:   id, journalctl, readlink, systemctl show, tail, tr.

# tell_lines TEXT leaves out a line that tell would cut, since half a secret can't be recognised.
tell_lines() {
	IFS=$newline
	for line in $1; do
		[ ${#line} -le 2400 ] || line='[a long line is left out]'
		tell "line $line"
	done
}

# stays_a_log is true if $path is no link, or a link such as app.log -> app-2027.log in the same folder.
stays_a_log() {
	[ -L "$path" ] || return 0
	[ "${real%/*}" = "$(readlink -f "${path%/*}")" ] || return 1
	case ${real##*/} in
	.*) return 1 ;;
	*.log | *.log.* | *.log-* | "${path##*/}"[-._]*) return 0 ;;
	esac
	return 1
}

ask_log_file() {
	decode_path "$1"
	real=$(readlink -f "$path")
	# Reading a pipe or a device could hang, or take data from its real reader.
	if [ ! -f "$path" ]; then
		tell "error it is not a regular file, or this account can't reach it"
	elif [ ! -r "$path" ]; then
		tell 'error this account may not read it'
	elif ! stays_a_log; then
		tell 'error it is a link to something other than a log beside it; list the real path'
	else
		tell "real $real"
		tell_end_of_file
	fi
}

tell_end_of_file() {
	if ! end=$({ tail -c 65536 "$real" || printf '\001'; } | tr '\000' '\001' && echo x); then
		tell 'needs tail and tr'
		return
	fi
	end=${end%x}
	case $end in
	*"$(printf '\001')"*)
		tell "error it is not text, or it can't be read"
		return
		;;
	esac
	# The first line of a larger file was cut.
	if [ ${#end} -ge 65536 ]; then
		case $end in
		*"$newline"?*) end=${end#*"$newline"} ;;
		*)
			tell 'error its last line is longer than 64 KiB'
			return
			;;
		esac
	fi
	tell_lines "$(printf %s "$end" | tail -n 50)"
}

# journal OPTION… prints nothing both for an empty journal and for one that the account may not read.
journal() { journalctl --no-pager -q -o short-iso "$@" | tail -n 50; }

ask_log_unit() {
	decode "$1"
	if ! have journalctl; then
		tell 'error there is no journal here; list the file that the service writes'
		return
	fi
	lines=$(journal --system -n 50 -u "$text")
	[ -n "$lines" ] || lines=$(journal -n 50 --user-unit "$text")
	if [ -n "$lines" ]; then
		tell_lines "$lines"
	elif [ -z "$(journal --system -n 1)" ]; then
		tell "closed $(id -un)"
		tell 'error this account may not read the journal, or none is kept'
	elif [ "$(systemctl show -p LoadState -- "$text")" = LoadState=not-found ]; then
		tell 'error there is no such unit'
	fi
}
