# shellcheck shell=sh disable=SC2086,SC2163
# Reads:  the app's env file and unit file.
# Writes: the app's unit in ~/.config/systemd/user. In the app's folder: app.log, app.log.1, logs/, and links that
#         name the app's process, its env files and the hash of the last.
# Runs:   the app's own command, kill on the app's processes, systemctl --user, cat, date, ln, mkdir, mv, rm, setsid,
#         sleep, tr.

# Starting and stopping the release whose settings are loaded.

# stop_processes fails if one of the app's processes is still there.
stop_processes() {
	for signal in TERM KILL; do
		pids=$(members | tr '\n' ' ')
		[ -n "$pids" ] || break
		kill -$signal $pids
		start_clock 10
		while [ -n "$(members)" ] && has_time; do sleep 0.1; done
	done
	[ -z "$pids" ] || [ -z "$(members)" ] || return
	session=
	rm -f "$own/process"
}

# has_run_processes STATES: one of their releases has the runner "process".
has_run_processes() { case $1 in *,process,*) ;; *) return 1 ;; esac }

# stop_app stops what any runner has started, since the last release may have had another.
stop_app() {
	if [ -L "$own/process" ] || has_run_processes "$state $next $pending"; then stop_processes || return; fi
	is_our_unit || return 0
	systemctl --user stop "$unit"
	! systemctl --user is-active "$unit" || return
	[ "$runner" != systemd ] || return 0
	systemctl --user disable "$unit"
	rm -f "$unit_file"
	systemctl --user daemon-reload
	return 0
} </dev/null >/dev/null

# Five starts in ten seconds would bar the next one, which may be the way back. Hence reset-failed.
start_unit() {
	started=$(date +%s.%N) # An earlier run's lines may hold values that we no longer know to mask.
	decode "$unit_text"
	text="$text${nl}[Service]${nl}UMask=$account_umask$nl"
	if [ "$(cat "$unit_file")$nl" != "$text" ]; then
		mkdir -p "${unit_file%/*}" || return
		write_file "$unit_file.new" "$text" || return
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
	umask "$account_umask"
	_file=$env_file
	for _field in $variables; do
		_value=$(printf %bx "$_field")
		export "${_value%x}"
	done
	[ -z "$_file" ] || each_variable export_variable <"$_file" || exit
	exec "$@"
}

# rotate_log deletes nothing. If a log can't be moved, the app appends to app.log.
rotate_log() {
	if [ -s "$root/app.log.1" ]; then
		mkdir -p "$root/logs" || return
		move_to_free_name "$root/app.log.1" "$root/logs/$(date -u +%Y%m%dT%H%M%SZ).log" || return
	fi
	mv -f "$root/app.log" "$root/app.log.1"
}

start_process() {
	rotate_log
	(umask 077 && true >>"$root/app.log") || return
	(become_app "$1") </dev/null >>"$root/app.log" 2>&1 &
	session=$!
	exit_status=
	leader=
	identify $session || return 0
	leader=$identity
	# A link needs no free block, so this works on a full disk too.
	ln -s "$leader" "$own/process"
}

# The logs probe masks the values of each file that is linked here. The state forgets that of a failed release.
remember_env_file() {
	env_link=$own/env-$(printf %s "$env_file" | sha256)
	[ -L "$env_link" ] || ln -s "../${env_file#"$root"/}" "$env_link"
}

# start_app ID notes which env file the app gets, so that a later edit counts as a change.
start_app() {
	[ ! -L "$own/env" ] || rm -f "$own/env"
	[ -z "$env_file" ] || ln -s "$(sha256 <"$env_file")" "$own/env"
	[ -z "$env_file" ] || remember_env_file
	case $runner in
	process) start_process "$1" ;;
	systemd) start_unit ;;
	esac
}

# still_runs is is_running for an app that this script has started. It must not have failed even once.
still_runs() {
	is_running || return
	case $runner in
	process) is_alive "$leader" || exited_well ;;
	systemd) [ "${restarts:-0}" = 0 ] ;;
	esac
}

# A shell may tell a child's status only once.
exited_well() {
	if [ -z "$exit_status" ]; then
		wait "$session"
		exit_status=$?
	fi
	[ "$exit_status" = 0 ]
}
