# shellcheck shell=sh disable=SC2086
# Reads:  the state of declared units and of those that start them, their links, and whether the account lingers.
# Writes: nothing.
# Runs:   systemctl show, date, id, sed, and what stale.sh runs.

# A unit is told in lines of "unit NAME", each followed by some of its properties with tabs between them.
# The list is fixed, since a unit's environment and command line are properties too.
unit_properties=Id,Names,LoadState,ActiveState,SubState,UnitFileState,Type,SourcePath,FragmentPath,FreezerState
unit_properties=$unit_properties,MainPID,Result,NRestarts,ExecMainCode,ExecMainStatus,ActiveEnterTimestamp
unit_properties=$unit_properties,ActiveEnterTimestampMonotonic,StateChangeTimestamp,StateChangeTimestampMonotonic
unit_properties=$unit_properties,WantedBy,RequiredBy,BoundBy,UpheldBy,TriggeredBy,ConsistsOf
unit_properties=$unit_properties,NeedDaemonReload,DropInPaths

# use_system_manager and use_user_manager set $scope, and $unit_folders, where links enable a unit.
# Of those, a reboot keeps $lasting_folders, and $own_units overrides the others.
use_system_manager() {
	scope=--system
	own_units=/etc/systemd/system
	generated=/run/systemd/generator
	lasting_folders=$(printf '%s\n' $own_units /usr/lib/systemd/system /lib/systemd/system \
		/usr/local/lib/systemd/system)
	unit_folders=$(printf '%s\n' "$lasting_folders" /run/systemd/system $generated $generated.early $generated.late)
}

use_user_manager() {
	scope=--user
	export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}"
	own_units=${HOME-}/.config/systemd/user
	generated=$XDG_RUNTIME_DIR/systemd/generator
	lasting_folders=$(printf '%s\n' "$own_units" /etc/systemd/user /usr/lib/systemd/user)
	unit_folders=$(printf '%s\n' "$lasting_folders" /run/systemd/user "$XDG_RUNTIME_DIR/systemd/user" "$generated")
	account=$(id -un)
	tell "account $account"
	if [ -e "/var/lib/systemd/linger/$account" ]; then tell lingers; fi
}

# find_link_folders sets $link_folders.
find_link_folders() {
	link_folders=''
	IFS=$nl
	set +f
	for folder in $unit_folders; do
		for found in "$folder"/*.wants "$folder"/*.requires "$folder"/*.upholds; do
			[ ! -d "$found" ] || link_folders=$link_folders$found$nl
		done
	done
	set -f
	IFS=' '
}

# relate NAMES adds to $related those units that have not been asked about.
relate() {
	IFS=' '
	for other in $1; do
		case $other in *.device | *@.*) continue ;; esac
		case " $asked_units $related " in *" $other "*) ;; *) related="$related $other" ;; esac
	done
	IFS=$nl
}

# tell_links UNIT NAMES
tell_links() {
	IFS=' '
	set -- "$1" $2
	IFS=$nl
	linked=$1
	shift
	for alias; do
		for folder in $link_folders; do
			[ -L "$folder/$alias" ] || continue
			tell "unit $linked${tab}Link=$folder"
			# systemd does not name a parent that it has not loaded.
			parent=${folder##*/}
			relate "${parent%.*}"
		done
	done
}

is_stopped() {
	read -r stat <"/proc/$1/stat" || return 1
	case ${stat##*) } in [Tt]*) ;; *) return 1 ;; esac
}

# note_property UNIT LINE tells a long property at once, and adds a short one to $row.
note_property() {
	case $2 in
	Id=*) unit_id=${2#*=} ;;
	LoadState=*) load_state=${2#*=} ;;
	FragmentPath=*) fragment=${2#*=} ;;
	SourcePath=*) source_path=${2#*=} ;;
	DropInPaths=*) drop_ins=${2#*=} ;;
	NeedDaemonReload=*) needs_reload=${2#*=} ;;
	esac
	case $2 in
	*= | DropInPaths=* | NeedDaemonReload=*) ;;
	WantedBy=* | RequiredBy=* | BoundBy=* | UpheldBy=* | TriggeredBy=* | ConsistsOf=*)
		tell "unit $1$tab$2"
		relate "${2#*=}"
		;;
	Names=*)
		row=$row$tab$2
		tell_links "$1" "${2#*=}"
		;;
	MainPID=*) if is_stopped "${2#*=}"; then row="$row${tab}Stopped=yes"; fi ;;
	LoadState=not-found)
		row=$row$tab$2
		# A socket may start an instance of the service for each connection.
		case $1 in *.socket | *.target) ;; *) relate "${1%.service}.socket" ;; esac
		;;
	*) row=$row$tab$2 ;;
	esac
}

begin_unit() { row='' unit_id='' load_state='' fragment='' source_path='' drop_ins='' needs_reload=''; }

# show_units NAME… sets $related. systemctl prints one block for each unit, in order, with an empty line between.
show_units() {
	blocks=$(TZ=UTC0 systemctl $scope show -p $unit_properties -- "$@") || return
	asked_units="$asked_units $*"
	related=''
	begin_unit
	IFS=$nl
	# In a list, systemctl quotes a name that holds a backslash.
	for line in $(printf '%s\n\n' "$blocks" | sed 's/^$/end/; s/"//g; s/\\\\/\\/g'); do
		[ $# -gt 0 ] || return
		if [ "$line" = end ]; then
			note_files
			tell "unit $1$row"
			begin_unit
			shift
		else
			note_property "$1" "$line"
		fi
	done
	IFS=' '
	[ $# = 0 ]
}

# describe_units NAME… also tells their parts, and whatever starts them, up to the target of a boot.
describe_units() {
	find_link_folders
	root_slice=''
	# Every boot reaches these.
	asked_units='sysinit.target basic.target local-fs.target sockets.target timers.target paths.target'
	show_units "$@" default.target multi-user.target || return
	for _ in 1 2 3 4; do
		[ -n "$related" ] || break
		show_units $related || return
	done
	tell_unread_changes
	read -r uptime _ </proc/uptime
	tell "clock $(date +%s) ${uptime%.*}"
}

# describe_fields FIELD…
describe_fields() {
	for field; do
		decode "$field"
		shift
		set -- "$@" "$text"
	done
	describe_units "$@"
}

tell_why_systemd_is_silent() {
	if [ ! -d /run/systemd/system ]; then
		tell 'error neither systemd nor OpenRC started this system'
		tell unmanaged
	elif [ ! -S /run/dbus/system_bus_socket ]; then
		tell 'error systemd answers a plain account only through D-Bus, which does not run; install or start dbus'
	else
		tell "error systemctl failed: $(systemctl show -p Version 2>&1 >/dev/null)"
	fi
}

ask_services() {
	if openrc_runs; then
		describe_scripts "$@"
		return
	fi
	use_system_manager
	describe_fields "$@" || tell_why_systemd_is_silent
}

ask_user_services() {
	use_user_manager
	describe_fields "$@" || tell 'error systemd has no manager for this account; see loginctl enable-linger'
}
