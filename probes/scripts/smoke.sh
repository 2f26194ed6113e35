# shellcheck shell=sh
# Reads:  the two files that it wrote.
# Writes: one private folder in the temp folder, which it removes again.
# Runs:   mkdir, rm, /bin/sh.

# The folder's name ends with the supervisor's process id, which is how a
# leftover is told from a live run's folder.
folder=$tmp/spark-remote-$nonce-$$
made=no

prepare() {
	say folder "$folder"
	umask 077
	if problem=$(mkdir -m 700 "$folder" 2>&1); then
		made=yes
		say made yes
	else
		say made "$problem"
	fi
}

holds_nonce() {
	read -r back <"$1" || return
	[ "$back" = "$nonce" ]
}

work() {
	[ "$made" = yes ] || return
	cd "$folder" || return
	if printf '%s\n' "$nonce" >written && holds_nonce written; then say read yes; fi
	# shellcheck disable=SC2016
	/bin/sh -c 'read -r line <written && printf "%s\n" "$line" >copied' || return
	if holds_nonce copied; then say child yes; fi
}

tidy() {
	[ "$made" = no ] || rm -rf "$folder"
	if [ "$made" = no ] || { [ ! -e "$folder" ] && [ ! -L "$folder" ]; }; then say gone yes; fi
}
