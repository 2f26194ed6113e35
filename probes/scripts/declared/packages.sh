# shellcheck shell=sh
# Reads:  the lists of installed packages, and /etc/os-release.
# Writes: nothing.
# Runs:   dpkg-query, grep, pacman, rpm, sed.

# Each function prints packages as " NAME VERSION STATE ARCHITECTURE ", and then the other names that its
# manager takes for them. It prints nothing if this system has no packages of its kind.

# shellcheck disable=SC2016
list_dpkg() { dpkg-query -W -f ' ${Package} ${Version} ${db:Status-Status} ${Architecture} \n'; }

list_apk() {
	for file in /lib/apk/db/installed /usr/lib/apk/db/installed; do
		[ -e $file ] || continue
		sed -n '/^P:/h;/^V:/{H;x;s/^P:/ /;s/\nV:/ /;s/$/ installed - /p;}' $file && return
	done
}

# Asked for a name, pacman also answers with the package that provides it.
list_pacman() {
	[ -d /var/lib/pacman/local ] || return
	all=$(pacman -Q) || return
	[ -n "$all" ] || return
	printf '%s\n' "$all" | sed 's/.*/ & installed - /'
	for name in $wanted; do
		if provider=$(pacman -Q -- "$name"); then printf ' %s installed - %s \n' "$provider" "$name"; fi
	done
}

list_rpm() {
	# Without this test, rpm would make a database.
	have rpm && [ -d "$(rpm -E '%{_dbpath}')" ] || return
	spellings='%{NAME}.%{ARCH}'
	for version in '%{VERSION}' '%{VERSION}-%{RELEASE}' '%{EPOCHNUM}:%{VERSION}' '%{EPOCHNUM}:%{VERSION}-%{RELEASE}'; do
		spellings="$spellings %{NAME}-$version %{NAME}-$version.%{ARCH}"
	done
	rpm -qa --nodigest --nosignature \
		--qf " %{NAME} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE} installed %{ARCH} $spellings \\n"
}

# find_native_manager sets $native to the system's own package manager, or to nothing.
find_native_manager() {
	case $(grep -h -s -E '^ID(_LIKE)?=' /etc/os-release) in
	*debian* | *ubuntu*) native=dpkg ;;
	*rhel* | *fedora* | *centos* | *suse* | *amzn* | *azurelinux* | *mariner* | *photon*) native=rpm ;;
	*alpine*) native=apk ;;
	*arch*) native=pacman ;;
	*) native='' ;;
	esac
}

# Every manager is asked, since a vendor's package may be of another kind than the system's.
ask_installed() {
	need grep || return
	want "$@"
	IFS=$nl
	# shellcheck disable=SC2086
	words=$(printf ' %s \n' $wanted)
	find_native_manager
	tell "native $native"
	for manager in dpkg rpm apk pacman; do
		table=$("list_$manager") || continue
		[ -n "$table" ] || continue
		rows=$(printf '%s\n' "$table" | grep_any "$words" -i)
		[ $? -le 1 ] || tell 'error grep does not work'
		tell "manager $manager"
		for row in $rows; do tell "$manager$row"; done
	done
}
