# shellcheck shell=sh
# Reads:  settings in /proc/sys, the installed kernels, and the files that ask for a reboot.
# Writes: nothing.
# Runs:   cat, grep, rpm, uname.

ask_sysctls() {
	if [ ! -d /proc/sys/kernel ]; then
		tell 'error this system has no /proc/sys'
		return
	fi
	position=0
	for name; do
		position=$((position + 1))
		folder=/proc/sys/${name%/*}
		# The kernel gives a number to the first read only, and a shell reads one byte at a time.
		if [ -f "/proc/sys/$name" ] && setting=$(cat "/proc/sys/$name"); then
			IFS=$nl
			for line in $setting; do tell "$position is $line"; done
			[ -n "$setting" ] || tell "$position is"
		elif [ -e "/proc/sys/$name" ] || { [ -e "$folder" ] && [ ! -x "$folder" ]; }; then
			tell "$position unreadable"
		else
			tell "$position missing"
		fi
	done
}

# Red Hat's family writes no file. Its needs-restarting looks at these packages.
tell_core_rpms() {
	tell "booted $(grep '^btime ' /proc/stat)"
	rows=$(rpm -q --nodigest --nosignature --qf 'rpm %{NAME} %{VERSION}-%{RELEASE} %{INSTALLTIME}\n' \
		kernel kernel-core kernel-rt kernel-uek kernel-uek-core kernel-64k \
		glibc systemd dbus dbus-broker linux-firmware microcode_ctl 2>&1)
	IFS=$nl
	for row in $rows; do
		case $row in
		'rpm '*) tell "$row" ;;
		'package '* | warning:*) ;;
		*) tell 'error rpm does not work' ;;
		esac
	done
}

ask_reboot() {
	for flag in /var/run/reboot-required /run/reboot-required /run/reboot-needed; do
		[ ! -e $flag ] || tell "flag $flag"
	done
	tell "running $(uname -r)"
	find_native_manager
	if [ "$native" = rpm ]; then tell_core_rpms; fi
	set +f
	for modules in /lib/modules/*/kernel; do
		[ -d "$modules" ] || continue
		modules=${modules%/*}
		tell "kernel ${modules##*/}"
	done
}
