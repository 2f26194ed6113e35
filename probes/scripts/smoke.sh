# shellcheck shell=sh disable=SC2154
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

work() {
	[ "$made" = yes ] && cd "$folder" || return
	printf '%s\n' "$nonce" >written && read -r back <written && [ "$back" = "$nonce" ] && say read yes
	# shellcheck disable=SC2016
	/bin/sh -c 'read -r line <written && printf "%s\n" "$line" >copied' &&
		read -r back <copied && [ "$back" = "$nonce" ] && say child yes
}

tidy() {
	[ "$made" = no ] || rm -rf "$folder"
	if [ "$made" = no ] || { [ ! -e "$folder" ] && [ ! -L "$folder" ]; }; then say gone yes; fi
}
