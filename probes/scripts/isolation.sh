# shellcheck shell=sh disable=SC3045
# Reads:  /proc, /sys/fs/cgroup, the names of its variables, and whether container sockets exist.
# Writes: nothing.
# Runs:   df, id, nproc, sed, tr, uname.

# Reads only: it writes no file and sends no packet.
prepare() { :; }

# say_file KEY FILE reports a file's first line, if there is such a file.
say_file() {
	read -r line <"$2" && say "$1" "$line"
}

network() {
	while IFS=' :' read -r name counters; do
		case $counters in [0-9]*) say interface "$name" ;; esac
	done </proc/net/dev
	while read -r name _; do
		if [ "$name" != Iface ]; then say route "$name"; fi
	done </proc/net/route && say routes listed
	while read -r line; do say route "${line##* }"; done </proc/net/ipv6_route
}

account() {
	say uid "$(id -u)"
	while read -r key value _; do
		case $key in
		CapEff: | CapPrm: | CapBnd: | NoNewPrivs: | Seccomp:) say "${key%:}" "$value" ;;
		esac
	done </proc/self/status
	# Names only. A newline in a value must not start what looks like a name.
	tr '\n\000' ' \n' <"/proc/$$/environ" | sed -n 's/=.*//p' | while read -r name; do say variable "$name"; done
}

files() {
	while read -r _ point _ options _; do
		case $point in / | /usr) say mount "$point ${options%%,*}" ;; esac
	done </proc/mounts
	for socket in /run/docker.sock /var/run/docker.sock /run/containerd/containerd.sock /run/podman/podman.sock; do
		if [ -S "$socket" ]; then say socket "$socket"; fi
	done
	df -Pk /tmp | { read -r _ && read -r _ size _ && say scratch_kib "$size"; }
	if [ -w /tmp ]; then say scratch_writable yes; fi
}

caps() {
	group=/sys/fs/cgroup
	say_file group_memory $group/memory.max || say_file group_memory $group/memory/memory.limit_in_bytes
	say_file group_processes $group/pids.max || say_file group_processes $group/pids/pids.max
	say_file group_cpu $group/cpu.max || {
		read -r quota <$group/cpu/cpu.cfs_quota_us &&
			read -r period <$group/cpu/cpu.cfs_period_us &&
			say group_cpu "$quota $period"
	}
	read -r _ total _ </proc/meminfo && say memory_kib "$total"
	say data_kib "$(ulimit -Hd)"
	# dash alone calls it -p.
	say processes "$(ulimit -Hu || ulimit -Hp)"
	say cores "$(nproc)"
}

work() {
	say kernel "$(uname -sr)"
	say arch "$(uname -m)"
	# gVisor's kernel always claims this build date.
	read -r version </proc/version
	case $version in *'Sun Jan 10 15:06:54 PST 2016'* | *gvisor*) say gvisor yes ;; esac
	network
	account
	files
	caps
}

tidy() { :; }
