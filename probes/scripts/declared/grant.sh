# shellcheck shell=sh
# Reads:  the loader's variables and arguments.
# Writes: nothing.
# Runs:   cat, setsid, /bin/sh, and sha256sum, shasum, openssl or busybox.

# This file comes before supervisor.sh, because it needs the loader's arguments.

# Any account can read a program's arguments, so the texts of checks only ever go to commands that are built in.
# Where printf is a program, as with mksh and OpenBSD's ksh, print takes its place.
if ! PATH=/dev/null printf '' 2>/dev/null && PATH=/dev/null print -n '' 2>/dev/null; then
	printf() {
		case $#$1 in
		2%s) print -rn -- "$2" ;;
		'2%s\n') print -r -- "$2" ;;
		2%bx) print -n -- "$2x" ;;
		*) command printf "$@" ;;
		esac
	}
fi

# Whoever holds a locked key chooses the records. With them, they could read any file one guess
# at a time. So the records must be exactly those whose digest is among the loader's arguments.
if [ "$0" = spark-remote-probe ]; then
	records=$(cat <&4) || exit 97
	exec 4<&-
else
	records=${t#* }
	t=${t%% *}
	granted=no
	digest=$(printf %s "$records" |
		{ sha256sum || shasum -a 256 || openssl dgst -sha256 -r || busybox sha256sum; } 2>/dev/null)
	for grant; do [ "$grant" = "checks:${digest%% *}" ] && granted=yes; done
	[ $granted = yes ] || exit 95
	# The supervisor would pass the records on as an argument. Here they go through a pipe on descriptor 4.
	if command -v setsid >/dev/null 2>&1; then
		exec 3<&0
		printf %s "$records" | setsid /bin/sh -c "$p" spark-remote-probe "$n" "$t" "$P" 4<&0 <&3 3<&-
		exit
	fi
fi
