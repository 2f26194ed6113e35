# shellcheck shell=sh disable=SC2016
# Reads:  the end of the app's log, and its env file. It reports 20 lines, with the env file's values masked.
# Writes: nothing.
# Runs:   awk, journalctl --user, tail, tr.

# keep_log remembers the end of the loaded release's output. Masking can wait until the old release is back.
keep_log() {
	log_env_file=$env_file
	case $runner in
	process) failed_log=$(tail -c 8000 "$root/app.log" | tr '\000' ' ' && echo x) ;;
	systemd)
		failed_log=$(journalctl -q --user -u "$unit" --since "@$started" -n 20 -o cat --no-pager </dev/null |
			tail -c 8000 | tr '\000' ' ' && echo x)
		# systemd itself writes a line at each start.
		[ "$failed_log" != x ] || say no-journal "$account"
		;;
	esac
}

# say_log masks the values here, since the client never learns them. They reach awk through a pipe alone.
say_log() {
	# A first line that was cut may begin with the end of a value.
	if [ ${#failed_log} -gt 8000 ]; then
		case $failed_log in
		*"$nl"*) failed_log=${failed_log#*"$nl"} ;;
		*) return ;;
		esac
	fi
	[ -n "${failed_log%x}" ] || return
	{
		printf %s "${failed_log%x}" | tail -n 20 | awk '{ print "log " $0 }'
		[ -z "$log_env_file" ] || each_variable print_value "$log_env_file" || exit
		echo complete
	} | awk "$masking" | while IFS= read -r line; do
		[ ${#line} -le 2000 ] || line='(a long line is left out)'
		[ -z "$line" ] || say log "$line"
	done
}

print_value() { printf 'value %s\n' "$_value"; }

# URL, JSON, HTML and shell quoting leave letters and digits alone, and may escape any other character.
# So "pattern" takes any escape for such a character. A value's parts are masked too: the password
# of a URL, and the long strings of a JSON document. Nothing is printed unless every value was read.
masking='
BEGIN {
	hex = "[0-9A-Fa-f]"
	escape = "%(25)?" hex hex "|&#?[0-9A-Za-z]+;|[+]"
	escape = escape "|\\\\+([nrt]|[0-7][0-7][0-7]|[xX]" hex "+|[uU]" hex hex hex hex ")"
	quotes = "[\\\\\047\"]*"
}
function pattern(value,    built, first) {
	while (value != "") {
		first = substr(value, 1, 1)
		if (match(value, /^[0-9A-Za-z]+/))
			built = built substr(value, 1, RLENGTH)
		else if (match(value, "^%" hex hex))
			built = built "([^0-9A-Za-z]|" escape ")(" hex hex ")?"
		else if (match(value, /^[^ -~]+/))
			built = built "([^ -~]|" escape ")+"
		else if (match(value, "^[\\\\\047\"]"))
			built = built quotes "([\\\\\047\"]|" escape ")" quotes
		else if (match(value, /^./))
			built = built "\\\\*(" (index("^[]", first) ? "\\" first : "[" first "]") "|" escape ")"
		value = substr(value, RLENGTH + 1)
	}
	return built
}
function may_be_in_log(value,    runs, n) {
	gsub("%" hex hex, "%", value)
	for (n = split(value, runs, /[^0-9A-Za-z]+/); n > 0; n--)
		if (runs[n] != "" && !index(text, runs[n])) return 0
	return 1
}
function hide(start, size) { while (size-- > 0) hidden[start + size] }
function mask(value,    at, found, spellings) {
	if (length(value) < 4 || !may_be_in_log(value)) return
	for (at = 0; (found = index(substr(text, at + 1), value)) > 0; at += found) hide(at + found, length(value))
	if (length(value) > 4096) return
	spellings = pattern(value)
	for (at = 0; match(substr(text, at + 1), spellings); at += RSTART + RLENGTH - 1) hide(at + RSTART, RLENGTH)
}
/^log / { text = text substr($0, 5) "\n" }
/^value / {
	value = substr($0, 7)
	mask(value)
	for (n = split(value, parts, /:\/\//); n > 1; n--) {
		password = parts[n]
		if (sub(/^[^:\/]*:/, "", password) && sub(/@[^@]*$/, "", password)) mask(password)
	}
	if (value !~ /^[[{]/) next
	gsub(/\\n/, "\"", value)
	for (n = split(value, parts, "\""); n > 0; n--) if (length(parts[n]) >= 16) mask(parts[n])
}
/^complete$/ {
	for (at = 1; at <= length(text); at++) {
		if (!(at in hidden)) printf "%s", substr(text, at, 1)
		else if (!((at - 1) in hidden)) printf "[REDACTED]"
	}
	print ""
}'
