# shellcheck shell=sh disable=SC2016
# Reads:  the names, sizes and times of a release's files, its list, and /proc/self/mountinfo.
# Writes: nothing.
# Runs:   awk, find, stat.

# A deploy keeps a list of the files that it put in a release. One record is MODE SIZE MTIME CTIME ./NAME//
# and a later record replaces an earlier one. No write can keep a file's CTIME, so a file that still fits
# its record is ours. A release from spark-remote's first version has no list, so none of it is ours.
#
# Only the end of a record has two slashes, so a name may hold a newline. In what "compare" prints, byte 1
# stands for that newline. A name that holds byte 1 itself is never listed, and so is never removed.

has_list() { [ -s "$own/lists/$1" ]; }

# describe NAME prints the records of all that is at or below NAME, each folder after its contents.
describe() {
	set -- "$1" -depth -xdev ! -path "*$(printf '\001')*"
	if find . -maxdepth 0 -printf ''; then
		find "$@" -printf '%M %s %T@ %C@ %p//\n'
	else
		find "$@" -exec stat -c '%A %s %Y %Z %n//' {} +
	fi
}

# list_mounts prints a record of kind m for each mount at or below the working folder.
# find -xdev alone would miss a bind mount.
list_mounts() {
	here=$(pwd -P) awk '{
		place = $5
		gsub(/\\040/, " ", place)
		gsub(/\\011/, "\t", place)
		gsub(/\\012/, "\n", place)
		gsub(/\\134/, "\\", place)
		if (index(place "/", ENVIRON["here"] "/") == 1)
			print "m 0 0 0 ." substr(place, length(ENVIRON["here"]) + 1) "//"
	}' /proc/self/mountinfo
}

# compare ID WANT [NAME] holds a release, or the part below NAME, against its list. WANT is one of:
#   files        prints the files that are ours
#   folders      prints the folders that a deploy made
#   differences  prints "added", "changed" or "lost" and a name, for at most 6 in a folder, and then "compared"
# It enters no mount. Byte-code caches are no difference.
compare() (
	cd "$root/releases/$1" || exit
	{
		list_mounts
		describe "${3:-.}"
	} | awk -v want="$2" "$comparison" part=list "$own/lists/$1" part=now -
)

comparison='
function parent(name) {
	sub(/\/[^\/]*$/, "", name)
	return name
}
function is_within(name, tops) {
	while (!(name in tops) && name != ".") name = parent(name)
	return name in tops
}
function first_new_part(name) {
	while (name != "." && !(parent(name) in folders)) name = parent(name)
	return name
}
function differs(how, name, shown) {
	if (want != "differences" || name ~ /\.pyc$/ || told[how shown]++) return
	if (++count[how parent(shown)] <= 6) print how, substr(shown, 3)
}
FNR == 1 { held = "" }
!/\/\/$/ { held = held $0 "\001"; next }
held != "" { $0 = held $0; held = "" }
{
	kind = substr($0, 1, 1)
	start = index($0, " .") + 1
	name = substr($0, start, length($0) - start - 1)
}
part == "list" {
	listed[name] = $0
	if (kind == "d") folders[name]
	if (kind != "l") next
	covers[name]
	while (name != ".") { name = parent(name); folders[name] }
	next
}
kind == "m" { mounts[name]; covers[name]; has_mounts = 1; differs("added", name, name); next }
has_mounts && is_within(name, mounts) { next }
kind == "d" {
	if (want == "folders" && name in folders && name != ".") print name
	if (name in folders) delete listed[name]
	next
}
!(name in listed) { if (kind == "-" || kind == "l") differs("added", name, first_new_part(name)); next }
listed[name] == $0 { if (want == "files") print name; delete listed[name]; next }
{
	split(listed[name], was, " ")
	if (was[2] " " was[3] != $2 " " $3) differs("changed", name, name)
	delete listed[name]
}
END {
	if (want != "differences") exit
	for (name in listed) if (!(name in mounts) && !is_within(parent(name), covers)) differs("lost", name, name)
	print "compared"
}'

# say_each KEY ID reports the first lines of its input, as facts about that release.
say_each() { awk 'NR <= 200 { print substr($0, 1, 1000) }' | while IFS= read -r line; do say "$1" "$2 $line"; done; }
