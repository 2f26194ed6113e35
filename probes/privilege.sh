# shellcheck shell=sh disable=SC2034,SC2154
apart="$apart privilege"

check_privilege() {
	for file in /run/docker.sock /var/run/docker.sock /run/containerd/containerd.sock /run/k3s/containerd/containerd.sock \
		/run/podman/podman.sock /run/crio/crio.sock /var/lib/lxd/unix.socket /var/snap/lxd/common/lxd/unix.socket \
		/var/lib/incus/unix.socket /etc/passwd /etc/shadow /etc/sudoers /etc/sudoers.d /etc/cron.d /etc/systemd/system; do
		[ -w $file ] && tell writable $file
	done
	account=$(id)
	tell account "${account%% groups=*}"
	IFS=,
	for group in ${account#* groups=}; do
		case ${group#*\(} in
		docker\)* | lxd\)* | incus-admin\)* | libvirt* | microk8s\)* | disk\)* | kmem\)* | shadow\)* | root\)* | sudo\)* | wheel\)* | admin\)*) collect "$group" 1 ;;
		*) collect "$group" ;;
		esac
	done
	tell_list groups
	case $account in uid=0[!0-9]*) return ;; esac
	if have doas; then read_doas; fi
	if have sudo; then ask_sudo; fi
}

# doas can't list rights, so its rules are read, without their environments.
read_doas() {
	set +f
	for file in /etc/doas.conf /usr/local/etc/doas.conf /etc/doas.d/*.conf; do
		[ -e "$file" ] && [ ! -r "$file" ] && collect unreadable
		# shellcheck disable=SC2162
		while IFS=' 	' read line || [ -n "$line" ]; do
			case $line in *\{*) line="${line%%\{*} ${line##*\}}" ;; esac
			case $line in permit* | deny*) collect "${line%%[#|]*}" ;; esac
		done <"$file"
	done
	set -f
	tell_list doas
}

# A refused "sudo -n -l" is logged, and may mail root. So it is not repeated while
# the stamp, made of the account's groups and the change times of sudo's files,
# is the one that the client saw with the last refusal. Where rules can change
# unseen and there is no mailer to flood, sudo is asked every time.
ask_sudo() {
	user=${account#*\(}
	[ -e "/etc/sudoers.d/${user%%\)*}" ] && tell sudo-file yes
	tell waiting sudo
	flush
	watched=yes stamp=
	[ -e /etc/sudoers.d ] && [ ! -r /etc/sudoers.d ] && watched=
	while read -r line; do
		case $line in sudoers:*ldap* | sudoers:*sss*) watched= ;; esac
	done </etc/nsswitch.conf
	if [ -n "$watched" ] || [ -e /usr/sbin/sendmail ]; then
		set +f
		times=$(stat -Lc %z /etc/sudoers /etc/sudoers.d /etc/sudoers.d/* /etc/sudo.conf /usr/bin/sudo /usr/local/bin/sudo)
		set -f
		IFS=" $newline:.+-=,("
		for number in ${times:+$times $account}; do
			case $number in '' | *[!0-9]* | ???????????*) ;; *) stamp=$(((${stamp:-0} * 1009 + 1$number) % 1000000000000037)) ;; esac
		done
	fi
	tell sudo-stamp "$stamp"
	[ -n "$stamp" ] && [ "$stamp" = "$known_stamp" ] && tell sudo unchanged && return
	answer=$(sudo -n -l 2>&1)
	tell sudo $?
	IFS=$newline
	for line in $answer; do
		case $line in *!authenticate*) tell sudo-open yes && break ;; esac
	done
	# Colons become semicolons, or "NOPASSWD: ALL" would be redacted as a password.
	for line in ${answer#*may run the following}; do
		IFS=:
		# shellcheck disable=SC2086
		set -- $line
		IFS=\;
		case $line in *NOPASSWD*) collect "$*" 1 ;; *) collect "$*" ;; esac
	done
	tell_list sudo-said
}
