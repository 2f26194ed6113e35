# shellcheck shell=sh disable=SC2016
# Reads:  a log's lines, and the env files whose values may be in them.
# Writes: nothing.
# Runs:   awk.

# mask_values FILE… copies its input with their values masked, and prints nothing if it can't open one.
# The host does this, since the client never learns the values. They reach awk through a pipe alone.
mask_values() {
	{
		awk '{ print "log " $0 }'
		for _file; do print_values <"$_file" || exit; done
		echo complete
	} | awk "$masking"
}

# print_values also takes what it can from a line that is not NAME=VALUE.
print_values() {
	until each_variable print_value; do
		trim "${_line#*=}"
		_value=${_value#[\"\']}
		_value=${_value%[\"\'\\]}
		print_value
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
