# shellcheck shell=sh
# Reads:  the header of a response, and up to 8 MiB of its body. It reports only yes or no, and one sample's number.
# Writes: nothing.
# Runs:   what http.sh runs, and cat, grep, sed.

# What a declared check can ask of a page, beyond its status.

# search_page [HOW FIELD]… takes a body on stdin. HOW is body, header or sample.
search_page() {
	case " $* " in
	*' sample '*) read_body 8388608 ;;
	*' body '*) read_body 1048576 ;;
	*) return ;;
	esac
	selectors=
	while [ $# -ge 2 ]; do
		case $1 in
		body) tell_found "$2" ;;
		sample) selectors="$selectors $2" ;;
		esac
		shift 2
	done
	# shellcheck disable=SC2086
	[ -z "$selectors" ] || tell_sample $selectors
	flush
}

# only_fitting FIELD… passes on the lines that fit all of the patterns.
only_fitting() {
	decode "$1"
	shift
	if [ $# = 0 ]; then
		grep -E -e "$text"
	else
		grep -E -e "$text" | only_fitting "$@"
	fi
}

# tell_sample FIELD… reports the value of the one line that fits, and how much of the page there was.
tell_sample() {
	case $body in
	*"$nl") tell "read ${#body} whole" ;;
	*) tell "read ${#body} open" ;;
	esac
	name_and_labels='^[[:blank:]]*[^{[:blank:]]*[[:blank:]]*(\{([^"}]|"([^"\\]|\\.)*")*\})?[[:blank:]]*'
	values=$(printf '%s\n' "$body" | only_fitting "$@" |
		sed -E -e "s/$name_and_labels//" -e 's/[[:space:]].*//' -e 's/^/=/')
	case $values in
	'') tell 'sample none' ;;
	*"$nl"*) tell 'sample several' ;;
	=*[!0-9eE.+-]* | =????????????????????????????????????????*) tell 'sample other' ;;
	*) tell "sample ${values#=}" ;;
	esac
}

# read_header sets $header to lines "name: value", each between newlines, with the name in lower case.
read_header() {
	header=$nl$(printf '%s\n' "${log#*"$nl  HTTP/"}" | sed -n -e '/^  [^[:blank:]]*:/!d' -e 's/^  //' -e h \
		-e 's/:.*//' -e 'y/ABCDEFGHIJKLMNOPQRSTUVWXYZ/abcdefghijklmnopqrstuvwxyz/' -e G \
		-e 's/\n[^:]*:[[:blank:]]*/: /' -e 's/[[:space:]]*$//' -e p)$nl
}

# find_field NAME sets $text to the value of a line of the header.
find_field() {
	case $header in *"$nl$1: "*) ;; *) return 1 ;; esac
	text=${header#*"$nl$1: "}
	text=${text%%"$nl"*}
}

# go_to_origin SCHEME AUTHORITY fails, with the reason in $obstacle, unless that is on the same host.
# It never changes $host, so nothing that a server says can make us connect to another.
go_to_origin() {
	[ "$1 $2" != "$scheme $authority" ] || return 0
	obstacle=elsewhere
	name_in "$2"
	[ "$name" = "$host" ] || [ "$name" = "$declared_name" ] || return
	case ${2#*"$name"} in
	'' | ']') if [ "$1" = https ]; then next_port=443; else next_port=80; fi ;;
	:[1-9]* | ']:'[1-9]*) next_port=${2#*"$name"*:} ;;
	*) return 1 ;;
	esac
	case $next_port in *[!0-9]* | ??????*) return 1 ;; esac
	obstacle=downgrade
	[ "$scheme $1" != 'https http' ] || return
	scheme=$1
	authority=$2
	set_address "$host" "$next_port"
}

# go_to LOCATION changes the request, or fails with the reason in $obstacle.
go_to() {
	location=${1%%#*}
	obstacle=unreadable
	case $location in
	'' | *[!!-~]* | *\\*) return 1 ;;
	//*) location=$scheme:$location ;;
	esac
	case $location in
	[Hh][Tt][Tt][Pp]://* | [Hh][Tt][Tt][Pp][Ss]://*)
		rest=${location#*://}
		origin=$(printf %s "${location%%:*} ${rest%%[/?]*}" | tr '[:upper:]' '[:lower:]')
		go_to_origin "${origin% *}" "${origin#* }" || return
		rest=${rest#"${rest%%[/?]*}"}
		resource=/${rest#/}
		;;
	/*) resource=$location ;;
	\?*) resource=${resource%%\?*}$location ;;
	*)
		obstacle=elsewhere
		case ${location%%[/?]*} in *:*) return 1 ;; esac
		go_to_relative "$location"
		;;
	esac
}

go_to_relative() {
	folder=${resource%%\?*}
	folder=${folder%/*}
	rest=$1
	while :; do
		case $rest/ in
		./*) rest=${rest#.} ;;
		../*) rest=${rest#..} folder=${folder%/*} ;;
		*) break ;;
		esac
		rest=${rest#/}
	done
	resource=$folder/$rest
}

# follow_redirect succeeds if the response is a redirect, and the request is now the one that it asks for.
follow_redirect() {
	case $status in 301 | 302 | 303 | 307 | 308) ;; *) return 1 ;; esac
	redirects=$((redirects + 1))
	if [ $redirects -gt 10 ]; then
		obstacle=loop
	elif ! find_field location; then
		obstacle=unreadable
	elif go_to "$text"; then
		return 0
	fi
	tell "stopped $obstacle"
	return 1
}

# ask_http_page SCHEME HOST PORT AUTHORITY RESOURCE VERIFY REDIRECTS [HOW FIELD]…
# Each response's body is searched. The client takes the answers for the last one.
ask_http_page() {
	need grep sed || return
	set_request "$@"
	name_in "$authority"
	declared_name=$name
	on_redirect=$7
	shift 7
	searcher=page
	redirects=0
	while :; do
		fetch "$@" || return
		read_header
		[ "$on_redirect" = follow ] || break
		follow_redirect || break
		tell redirected
	done
	tell "status $status"
	tell "tool $tool"
	case $log in *"${nl}cut short"*) tell broken ;; esac
	if find_field content-length; then
		case $text in *[!0-9]*) ;; *) tell "length $text" ;; esac
	fi
	while [ $# -ge 2 ]; do
		if [ "$1" = header ]; then
			decode "$2"
			case $header in *"$nl$text$nl"*) tell 'header yes' ;; *) tell 'header no' ;; esac
		fi
		shift 2
	done
}
