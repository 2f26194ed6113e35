# shellcheck shell=sh
# Reads:  /etc/runlevels, /run/openrc, and the names of processes.
# Writes: nothing.
# Runs:   rc-service status, date, grep, sed, stat.

# OpenRC's services are told as services.sh tells units, in systemd's words.

# Without this file, OpenRC is installed but did not start the machine.
openrc_runs() { have rc-service && [ -e /run/openrc/softlevel ]; }

in_runlevel() {
	set +f
	set -- /etc/runlevels/sysinit/"$1" /etc/runlevels/boot/"$1" /etc/runlevels/default/"$1" \
		/etc/runlevels/default/*/"$1"
	set -f
	for link; do [ ! -e "$link" ] || return 0; done
	return 1
}

# dependents_of NAME reads OpenRC's own table, since Debian's scripts do not know the command needsme.
dependents_of() {
	entry=$(grep -F -e "_service='$1'" /run/openrc/deptree) || return
	sed -n -e "s/^${entry%%_service=*}_needsme_[0-9]*='\\(.*\\)'/\\1/p" \
		-e "s/^${entry%%_service=*}_wantsme_[0-9]*='\\(.*\\)'/\\1/p" /run/openrc/deptree
}

# boot_starts NAME follows what needs a service, until one of them is in a runlevel.
boot_starts() {
	seen=' '
	while [ $# -gt 0 ]; do
		next=$1
		shift
		case $seen in *" $next "*) continue ;; esac
		seen="$seen$next "
		in_runlevel "$next" && return
		IFS=$nl
		# shellcheck disable=SC2046
		set -- "$@" $(dependents_of "$next")
	done
	return 1
}

# has_process NAME is the second question, for a script whose status needs root.
has_process() (
	set +f
	grep -q -s -x -F -e "$(printf %.15s "$1")" /proc/[0-9]*/comm
)

# read_script_state NAME sets $active and $detail. The exit statuses are those of openrc-run and of the LSB.
read_script_state() {
	rc-service --quiet "$1" status >/dev/null
	code=$?
	mark=stopped
	for state in started starting stopping inactive; do [ ! -L "/run/openrc/$state/$1" ] || mark=$state; done
	case $mark/$code in
	starting/* | stopping/* | inactive/*) active=changing detail=$mark ;;
	*/0) active=active detail=started ;;
	*/32) active=failed detail=crashed ;;
	stopped/3) active=inactive detail=stopped ;;
	started/3) active=active detail=exited ;;
	started/*) if has_process "$1"; then active=active detail=started; else active=active detail=exited; fi ;;
	*) if has_process "$1"; then active=changing detail=unknown; else active=inactive detail=stopped; fi ;;
	esac
}

describe_script() {
	script=${1%.service}
	if ! rc-service --exists "$script" && [ ! -L "/run/openrc/started/$script" ]; then
		tell "unit $1${tab}LoadState=not-found${tab}ActiveState=inactive${tab}SubState=stopped"
		return
	fi
	read_script_state "$script"
	tell "unit $1${tab}LoadState=loaded${tab}ActiveState=$active${tab}SubState=$detail"
	if boot_starts "$script"; then tell "unit $1${tab}UnitFileState=enabled"; fi
	# supervise-daemon writes this file each time that it starts the daemon again.
	stamp=/run/openrc/options/$script/start_count
	if [ -r "$stamp" ]; then
		read -r restarts <"$stamp"
		tell "unit $1${tab}NRestarts=$restarts"
	else
		stamp=/run/openrc/started/$script
	fi
	if started=$(stat -c %Y "$stamp"); then tell "unit $1${tab}StartedAt=$started"; fi
}

# describe_scripts NAME…. Each status starts a shell that reads many files, so they run side by side.
describe_scripts() {
	tell openrc
	flush
	for name; do
		{
			describe_script "$name"
			flush
		} &
	done
	wait
	tell "clock $(date +%s)"
}
