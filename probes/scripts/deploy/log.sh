# shellcheck shell=sh
# Reads:  the end of the app's log, and its env file. It reports 20 lines, with the env file's values masked.
# Writes: nothing.
# Runs:   journalctl --user, tail, tr.

# keep_log remembers the end of the loaded release's output. Masking can wait until the old release is back.
keep_log() {
	log_env_file=$env_file
	case $runner in
	process) failed_log=$(tail -c 8000 "$root/app.log" | tr '\000' ' ' && echo x) ;;
	systemd)
		failed_log=$(journalctl -q --user -u "$unit" --since "@$started" -n 20 -o cat --no-pager </dev/null |
			tail -c 8000 | tr '\000' ' ' && echo x)
		# systemd itself writes a line at each start.
		[ "$failed_log" != x ] || say no-journal "$account"
		;;
	esac
}

say_log() {
	# A first line that was cut may begin with the end of a value.
	if [ ${#failed_log} -gt 8000 ]; then
		case $failed_log in
		*"$nl"*) failed_log=${failed_log#*"$nl"} ;;
		*) return ;;
		esac
	fi
	[ -n "${failed_log%x}" ] || return
	set -- ${log_env_file:+"$log_env_file"}
	printf %s "${failed_log%x}" | tail -n 20 | mask_values "$@" | while IFS= read -r line; do
		[ ${#line} -le 2000 ] || line='(a long line is left out)'
		[ -z "$line" ] || say log "$line"
	done
}
