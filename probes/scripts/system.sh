# shellcheck shell=sh
# Reads:  /etc/os-release, the machine id, /proc/sys/kernel and /proc/self.
# Writes: nothing.
# Runs:   uname, id.

check_system() {
	for pair in ostype:s osrelease:r hostname:n arch:m; do
		read -r line <"/proc/sys/kernel/${pair%:*}" || line=$(uname "-${pair#*:}")
		tell "${pair%:*}" "$line"
	done
	while read -r line; do
		case $line in
		PRETTY_NAME=*)
			tell os "${line#*=}"
			break
			;;
		esac
	done </etc/os-release
	line=
	read -r line </etc/machine-id || read -r line </var/lib/dbus/machine-id
	tell machine "$line"
	read -r line </proc/sys/kernel/random/boot_id && tell boot "$line"
	uid=
	while read -r key line effective _; do
		case $key in
		Uid:) uid=$effective ;;
		CapPrm:)
			tell capabilities "$line"
			break
			;;
		esac
	done </proc/self/status
	read -r line </proc/self/uid_map && tell uid-map "$line"
	if [ -z "$uid" ]; then
		flush
		uid=$(id -u)
	fi
	tell uid "$uid"
}
