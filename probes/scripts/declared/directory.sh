# shellcheck shell=sh
# Reads:  nsswitch.conf, whether SSSD is set up, and whether a directory service lists any account.
# Writes: nothing.
# Runs:   getent, grep, sed, systemctl show, wbinfo.

# getent gives one answer for an unknown name and for a directory service that is down.

# lacks_sssd_settings is true only if this account can see that there are none.
lacks_sssd_settings() {
	[ -e /etc/sssd ] || return 0
	[ -x /etc/sssd ] || return
	set +f
	set -- /etc/sssd/conf.d/*.conf
	set -f
	[ ! -e /etc/sssd/sssd.conf ] && [ ! -e "$1" ]
}

# Many systems name sss from the start, with no directory behind it.
sssd_is_unused() {
	if [ ! -S /var/lib/sss/pipes/nss ]; then
		lacks_sssd_settings && return
	elif lacks_sssd_settings && [ -e /etc/sssd ]; then
		# With no settings, Red Hat 8 has it serve the local files.
		getent -s sss passwd daemon >/dev/null && return
	fi
	# Its unit has the condition that there are settings. One that was never tried has no time.
	case $(systemctl show -p ConditionResult -p ConditionTimestampMonotonic sssd.service) in
	*Monotonic=0*) return 1 ;;
	*ConditionResult=no*) return 0 ;;
	esac
	return 1
}

# hear_from SERVICE tells "answered SERVICE" on evidence that no cache can give. SSSD has such evidence only for root.
hear_from() {
	case $1 in
	sss) sssd_is_unused ;;
	winbind) wbinfo --ping-dc >/dev/null ;;
	*) getent -s "$1" "$database" | read -r _ ;;
	esac || return
	tell "answered $1"
}

# tell_directories tells "directory SERVICE" for each source of $database that is not on this host.
tell_directories() {
	switch=/etc/nsswitch.conf
	[ -e $switch ] || switch=/usr/etc/nsswitch.conf
	[ -e $switch ] || return 0
	IFS=" $tab$cr$nl"
	sources=$(sed -n -e 's/#.*//' -e 's/\[[^]]*\]/ /g' -e "s/^[ $tab]*${database}[ $tab]*://p" $switch) ||
		tell "directory that $switch may name"
	for source in $sources; do
		case $source in
		files | systemd | db | altfiles | usrfiles | extrausers | mymachines | cache) continue ;;
		compat)
			grep -q '^+' "/etc/$database"
			[ $? != 1 ] || continue
			source=nis
			;;
		esac
		tell "directory $source"
		within $((3 * slowness)) hear_from "$source"
	done
}
