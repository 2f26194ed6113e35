# shellcheck shell=sh disable=SC2086,SC2209
# Reads:  the input, the app's folder, its unit file and /proc.
# Writes: removes its own lock and claim, if it took them.
# Runs:   cat, grep, id, readlink, rm, sleep, stat, and openssl, sha256sum, shasum or busybox.

# What both deploy scripts know of an app's folder. They do without supervisor.sh, because
# they read stdin themselves, and because a switch must go on when the client has gone.
#
# The input is SECONDS APP PATH …, in the encoding of records.sh. No part of it is ever expanded.
nl='
'

say() { printf '%s %s %s\n' "$nonce" "$1" "${2%%"$nl"*}"; }

# The lock goes before the last line, so that the next deploy never meets it.
finish() {
	[ -z "$me" ] || unlock
	say END finished
	exit 0
}

sha256() {
	sum=$(sha256sum || openssl dgst -sha256 -r || shasum -a 256 || busybox sha256sum)
	printf %s "${sum%% *}"
}

# begin takes the loader's arguments. One of them must grant this very app and path.
begin() {
	exec 2>/dev/null
	IFS=' '
	me=''
	nonce=$n
	grants=" $* "
	case $nonce in *[!0-9a-f]*) exit 96 ;; esac
	set -- $t
	digest=$(printf '%s %s' "$2" "$3" | sha256)
	case $grants in *" deploy:$digest "*) ;; *) exit 95 ;; esac
	seconds=$1
	app=$2
	decode_path "$3"
	root=$path
	own=$path/.spark-remote-$app
	unit=spark-remote-$app.service
	unit_file=$HOME/.config/systemd/user/$unit
	account_umask=$(umask)
	umask 022
	# The account's own settings must not change what a tool does.
	unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY WGETRC GREP_OPTIONS TAR_OPTIONS
	say BEGIN no
	read -r boot </proc/sys/kernel/random/boot_id || refuse system
	pid_namespace=$(readlink /proc/$$/ns/pid)
	for tool in awk cat find grep head ln mv readlink sed setsid sleep stat sync tail tar tee timeout touch tr xargs; do
		have $tool || object "tool $tool"
	done
	account=$(id -u)
	export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$account}"
	check_folder
}

# refuse PROBLEM ends the script before it has switched anything.
refuse() {
	say problem "$1"
	finish
}

exists() { [ -e "$1" ] || [ -L "$1" ]; }

is_folder() { [ -d "$1" ] && [ ! -L "$1" ]; }

# each_in FOLDER FUNCTION calls it with the name of each entry.
each_in() {
	set +f
	set -- "$2" "$1"/* "$1"/.[!.]* "$1"/..?*
	set -f
	visit=$1
	shift
	for entry; do
		if exists "$entry"; then "$visit" "${entry##*/}"; fi
	done
}

# A folder is ours if it has our state. We take another only if it holds no more than shared/.
check_folder() {
	exists "$root" || return 0
	real=$(cd "$root" && pwd -P) || refuse foreign
	[ -r "$root" ] || refuse foreign
	case $real in
	/ | "$(cd "$HOME" && pwd -P)") refuse home ;;
	esac
	if exists "$root/releases" && ! is_folder "$root/releases"; then refuse 'not-folder releases'; fi
	if exists "$root/shared" && [ ! -d "$root/shared" ]; then refuse 'not-folder shared'; fi
	[ -d "$own" ] || each_in "$root" refuse_if_foreign
}

refuse_if_foreign() { case $1 in shared | lost+found) ;; *) refuse foreign ;; esac; }

# identify PID sets $identity, which no other process ever has. It fails if the process has ended.
identify() {
	read -r stat <"/proc/$1/stat" || return
	set -- "$1" ${stat##*) }
	case $2 in [ZX]) return 1 ;; esac
	identity=$1-${21}-$boot
}

is_alive() { identify "${1%%-*}" && [ "$identity" = "$1" ]; }

# is_from_here LOCK: /proc here would show its holder. On a full disk a lock names no namespace.
is_from_here() {
	case $1 in *-"$boot") ;; *) return 1 ;; esac
	case $(cat "$own/locks/$1") in '' | "$pid_namespace") ;; *) return 1 ;; esac
}

# renewed_at LOCK opens the file first, which makes NFS ask its server.
renewed_at() { true <"$own/locks/$1" && stat -c %Y "$own/locks/$1"; }

# is_renewed LOCK SECONDS watches it for that long.
is_renewed() {
	first_seen=$(renewed_at "$1") || return
	watched=0
	while [ $watched -lt "$2" ]; do
		sleep 1
		last_seen=$(renewed_at "$1") || return
		[ "$last_seen" = "$first_seen" ] || return 0
		watched=$((watched + 1))
	done
	return 1
}

# The state is one line: VERSION LIVE ID,SETTINGS… with the good releases. Words that
# begin with @ are the client's notes. Version 1 has no notes, no shared paths and no variables.
# read_state sets $state, and $live to an id or to "none".
read_state() {
	state='1 none'
	if [ -e "$own/state" ]; then
		state=$(cat "$own/state") || refuse state
	elif [ -L "$root/current" ] && [ ! -e "$own/pending" ]; then
		refuse state # Without it, every release would look like a scrap.
	fi
	set -- $state
	case $1 in 1 | 2) ;; *) refuse state ;; esac
	live=$2
	for word; do
		case $word in *,*) check_release_folder "releases/${word%%,*}" ;; esac
	done
}

check_release_folder() {
	if exists "$root/$1" && ! is_folder "$root/$1"; then refuse "not-folder $1"; fi
}

# check_current objects if someone else has replaced the link "current". One that is missing is made again.
check_current() {
	exists "$root/current" || return 0
	if [ ! -L "$root/current" ]; then
		object not-link
	elif [ ! -e "$own/pending" ] && ! is_current "$live"; then
		object "moved-link $(readlink "$root/current")"
	fi
}

# shellcheck disable=SC3013
is_current() { [ "$root/current" -ef "$root/releases/$1" ]; }

# load_release ID STATE loads the settings with which that release runs.
load_release() {
	for word in $2; do
		case $word in
		"$1",*) load_settings "${word#*,}" && return ;;
		esac
	done
	load_settings none,0,,,,,,,,,
}

load_settings() {
	IFS=,
	set -- $1
	IFS=' '
	runner=$1
	health_timeout=$2
	public=$3
	unit_text=$5
	health=$6
	health_port=$9
	case $health in
	http) question=http,$7,$8,$9,${10},${11},loopback ;;
	connect) question=connect,$8,$9 ;;
	esac
	decode "$4"
	env_file=${text:+$root/$text}
	[ $# -lt 11 ] || shift 11
	argv=''
	shared=''
	variables=''
	for field; do
		case $field in
		=*) argv="$argv $field" ;;
		shared:*) shared="$shared ${field#*:}" ;;
		env:*) variables="$variables ${field#*:}" ;;
		esac
	done
}

# A unit is named for the app alone, so it also says which path it is for.
is_our_unit() { [ -e "$unit_file" ] && grep -q "deploy:$digest" "$unit_file"; }
