# shellcheck shell=sh
# Reads:  the account's groups, the rules of doas, and whether container sockets and files in /etc are writable.
# Writes: nothing.
# Runs:   id.

check_privilege() {
	for file in /run/docker.sock /var/run/docker.sock /run/containerd/containerd.sock \
		/run/k3s/containerd/containerd.sock /run/podman/podman.sock /run/crio/crio.sock \
		/var/lib/lxd/unix.socket /var/snap/lxd/common/lxd/unix.socket /var/lib/incus/unix.socket \
		/etc/passwd /etc/shadow /etc/sudoers /etc/sudoers.d /etc/cron.d /etc/systemd/system; do
		[ -w $file ] && tell writable $file
	done
	account=$(id)
	tell account "${account%% groups=*}"
	IFS=,
	for group in ${account#* groups=}; do
		case ${group#*\(} in
		docker\)* | lxd\)* | incus-admin\)* | libvirt* | microk8s\)* | \
			disk\)* | kmem\)* | shadow\)* | root\)* | sudo\)* | wheel\)* | admin\)*) collect "$group" 1 ;;
		*) collect "$group" ;;
		esac
	done
	tell_list groups
	case $account in uid=0[!0-9]*) return ;; esac
	have doas && read_doas
	have sudo && ask_sudo
}

# doas can't list rights, so its rules are read, without their environments.
read_doas() {
	set +f
	# Alpine keeps its rules in a folder that only root may list.
	if [ -e /etc/doas.d ] && [ ! -r /etc/doas.d/. ]; then collect unreadable; fi
	for file in /etc/doas.conf /usr/local/etc/doas.conf /etc/doas.d/*.conf; do
		# A link may lead into a folder that we can't enter.
		[ -e "$file" ] || [ -L "$file" ] || continue
		[ -r "$file" ] || collect unreadable
		rule=
		while IFS=' 	' read -r line || [ -n "$line" ]; do
			# A comment may hold a brace or end in a backslash, so it goes first.
			case ${line%%#*} in *\"*) ;; *) line=${line%%#*} ;; esac
			case $line in
			*\\)
				rule="$rule${line%?} "
				continue
				;;
			esac
			line=$rule$line
			rule=
			case $line in *\{*) line="${line%%\{*} ${line##*\}}" ;; esac
			case $line in permit* | deny*) collect "${line%%[#|]*}" ;; esac
		done <"$file"
	done
	set -f
	tell_list doas
}
