# shellcheck shell=sh disable=SC2086
# Reads:  the app's log and env file. It reports the log's last 20 lines, with the env file's values masked.
# Writes: the app's unit in ~/.config/systemd/user, and app.log, app.log.1 and the process link in the app's folder.
# Runs:   the app's own command, kill on the app's processes, systemctl --user, journalctl --user, cat, date, ln,
#         mkdir, mv, rm, sed, setsid, sleep, tail, tr.

# Starting and stopping the release whose settings are loaded.

stop_processes() {
	for signal in TERM KILL; do
		pids=$(members | tr '\n' ' ')
		[ -n "$pids" ] || break
		kill -$signal $pids
		start_clock 10
		while [ -n "$(members)" ] && has_time; do sleep 0.1; done
	done
	session=
	rm -f "$own/process"
}

# stop_app stops what any runner has started, since the last release may have had another.
stop_app() {
	stop_processes
	is_our_unit || return 0
	systemctl --user stop "$unit"
	[ "$runner" != systemd ] || return 0
	systemctl --user disable "$unit"
	rm -f "$unit_file"
	systemctl --user daemon-reload
} </dev/null >/dev/null

# Five starts in ten seconds would bar the next one, which may be the way back. Hence reset-failed.
start_unit() {
	started=$(date +%s.%N) # An earlier run's lines may hold values that we no longer know to mask.
	decode "$unit_text"
	if [ "$(cat "$unit_file")$newline" != "$text" ]; then
		mkdir -p "${unit_file%/*}" || return
		printf %s "$text" >"$unit_file.new" || return
		mv "$unit_file.new" "$unit_file" || return
	fi
	systemctl --user daemon-reload || return
	systemctl --user enable "$unit" || return
	systemctl --user reset-failed "$unit"
	systemctl --user restart "$unit"
} </dev/null >/dev/null

export_variable() { export "$_name=$_value"; }

# become_app ID replaces this shell with the app, in a session of its own.
become_app() {
	cd "$root/releases/$1" || exit
	set -- "$(command -v setsid)"
	for field in $argv; do
		decode "${field#=}"
		set -- "$@" "$text"
	done
	PATH=$P
	unset LC_ALL SSH_CLIENT SSH_CONNECTION SSH_ORIGINAL_COMMAND SSH_AUTH_SOCK
	export SPARK_REMOTE_APP="$digest"
	[ -z "$env_file" ] || each_variable export_variable || exit
	exec "$@"
}

start_process() {
	mv -f "$root/app.log" "$root/app.log.1"
	(umask 077 && true >>"$root/app.log") || return
	(become_app "$1") </dev/null >>"$root/app.log" 2>&1 &
	session=$!
	# A link needs no free block, so this works on a full disk too.
	identify $session && ln -s "$identity" "$own/process"
	return 0
}

note_longest() {
	[ ${#_value} -gt ${#longest} ] || return 0
	[ ${#_value} -ge 4 ] || return 0
	case $log in *"$_value"*) longest=$_value ;; esac
}

# mask_log takes the longest value first, since it may hold a shorter one. Byte 1 stands for each.
mask_log() {
	mask=$(printf '\001')
	while :; do
		longest=
		each_variable note_longest || return
		[ -n "$longest" ] || return 0
		rest=$log
		log=
		while :; do
			case $rest in *"$longest"*) ;; *) break ;; esac
			log=$log${rest%%"$longest"*}$mask
			rest=${rest#*"$longest"}
		done
		log=$log$rest
	done
}

# say_log masks the env file's values here, since the client never learns them.
say_log() {
	case $runner in
	process) log=$(tail -c 8000 "$root/app.log" | tr '\000' ' ' && echo x) ;;
	systemd)
		log=$(journalctl --user -u "$unit" --since "@$started" -n 20 -o cat --no-pager </dev/null |
			tail -c 8000 | tr '\000' ' ' && echo x)
		;;
	*) return ;;
	esac
	# A first line that was cut may begin with the end of a value.
	if [ ${#log} -gt 8000 ]; then
		case $log in
		*"$newline"*) log=${log#*"$newline"} ;;
		*) return ;;
		esac
	fi
	log=${log%x}
	[ -z "$env_file" ] || mask_log || return
	printf '%s\n' "${log%"$newline"}" | tail -n 20 | sed "s/$(printf '\001')/[REDACTED]/g" | while IFS= read -r line; do
		[ ${#line} -le 2000 ] || line='(a long line is left out)'
		[ -z "$line" ] || say log "$line"
	done
}
