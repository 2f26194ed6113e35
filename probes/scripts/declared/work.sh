# shellcheck shell=sh
# Reads:  the records that grant.sh accepted.
# Writes: nothing.
# Runs:   one background job for each record.

prepare() {
	# A tool that hangs must not outlive the probe, even where there is no setsid.
	leader=yes
	# The account's own settings must not change an answer.
	unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
	unset SSLKEYLOGFILE WGETRC GREP_OPTIONS POSIXLY_CORRECT
}

work() {
	set -f
	# A shell that can't fork exits. Without this, that would look like a tool that hangs.
	trap 'wait; kill -USR1 $$' EXIT
	IFS=' '
	# The records' limits suit the usual --timeout, which leaves the probe about 28 seconds.
	slowness=$((seconds / 24))
	[ $slowness -gt 0 ] || slowness=1
	for record in $records; do
		if [ "$record" = wait ]; then wait; else answer "$record" & fi
	done
	wait
}

tidy() { :; }
