# shellcheck shell=sh
# Reads:  the list of installed packages.
# Writes: nothing.
# Runs:   dpkg-query, sed, pacman, rpm.

# Each function prints every package, as "NAME VERSION" and for dpkg "STATE ARCHITECTURE" too.
# So no name is ever an argument, and an empty table shows that this is not the system's manager.

# shellcheck disable=SC2016
list_dpkg() { dpkg-query -W -f '${Package} ${Version} ${db:Status-Status} ${Architecture}\n'; }

list_apk() {
	for file in /lib/apk/db/installed /usr/lib/apk/db/installed; do
		[ -e $file ] || continue
		sed -n '/^P:/h;/^V:/{H;x;s/^P://;s/\nV:/ /p;}' $file && return
	done
}

list_pacman() { pacman -Q; }

list_rpm() { rpm -qa --nodigest --nosignature --qf '%{NAME} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n'; }

ask_packages() {
	want "$@"
	for manager in dpkg apk pacman rpm; do
		if table=$("list_$manager") && [ -n "$table" ]; then
			tell "manager $manager"
			IFS=$newline
			for line in $table; do is_wanted "${line%% *}" && tell "package $line"; done
			return
		fi
	done
	tell 'error none of dpkg, rpm, apk and pacman lists any package'
}
