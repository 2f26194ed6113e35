# shellcheck shell=sh
# Reads:  the loader's variables and arguments.
# Writes: nothing.
# Runs:   setsid, /bin/sh, and sha256sum, shasum, openssl or busybox.

# This file comes before supervisor.sh, because it needs the loader's arguments.
#
# Whoever holds a locked key chooses the records. With them, they could read any file one guess
# at a time. So the records must be exactly those whose digest is among the loader's arguments.
if [ "$0" = spark-remote-probe ]; then
	records=$(shift 3 && printf '%s ' "$@")
else
	records=${t#* }
	t=${t%% *}
	granted=no
	digest=$(printf %s "$records" |
		{ sha256sum || shasum -a 256 || openssl dgst -sha256 -r || busybox sha256sum; } 2>/dev/null)
	for grant; do [ "$grant" = "checks:${digest%% *}" ] && granted=yes; done
	[ $granted = yes ] || exit 95
	# The supervisor would pass the records on as one argument, and they can be too long for that.
	if command -v setsid >/dev/null 2>&1; then
		# shellcheck disable=SC2086
		setsid /bin/sh -c "$p" spark-remote-probe "$n" "$t" "$P" $records
		exit
	fi
fi
