# shellcheck shell=sh
# Reads:  the app's env file.
# Writes: nothing.
# Runs:   nothing.

# The env file is read as systemd reads an EnvironmentFile, and never run. A value stays in
# this shell's memory. These variables begin with _, so that the file's own don't replace them.

# each_variable FUNCTION calls it for each on stdin, with $_name and $_value set.
# It fails at a line that is not NAME=VALUE.
each_variable() {
	_number=0
	_blank=" $tab$cr"
	_mark=$(printf '\357\273\277')
	while IFS= read -r _line || [ -n "$_line" ]; do
		_number=$((_number + 1))
		trim "${_line#"$_mark"}"
		case $_value in
		'' | '#'* | ';'*) continue ;;
		*=*) ;;
		*) return 1 ;;
		esac
		_line=$_value
		trim "${_line%%=*}"
		_name=$_value
		case $_name in '' | [0-9]* | *[!A-Za-z0-9_]*) return 1 ;; esac
		trim "${_line#*=}"
		unquote || return
		"$1" || return
	done
}

trim() {
	_value=${1#"${1%%[!"$_blank"]*}"}
	_value=${_value%"${_value##*[!"$_blank"]}"}
}

# unquote fails for a value that goes on in the next line.
unquote() {
	case $_value in
	\'*\')
		_value=${_value#?}
		_value=${_value%?}
		;;
	\"*\")
		_value=${_value#?}
		_value=${_value%?}
		unescape '["\\`$]'
		;;
	\'* | \"*) return 1 ;;
	*) unescape '?' ;;
	esac
}

# unescape PATTERN drops each backslash before a character that fits.
unescape() {
	_rest=$_value
	_value=
	while :; do
		case $_rest in *\\*) ;; *) break ;; esac
		_value=$_value${_rest%%\\*}
		_rest=${_rest#*\\}
		_next=${_rest%"${_rest#?}"}
		_rest=${_rest#?}
		# shellcheck disable=SC2254
		case $_next in
		'') return 1 ;;
		$1) _value=$_value$_next ;;
		*) _value=$_value\\$_next ;;
		esac
	done
	_value=$_value$_rest
}
