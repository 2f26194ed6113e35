# shellcheck shell=sh
# Reads:  the doctor's input, and whether D-Bus or systemd runs.
# Writes: nothing.
# Runs:   nothing.

# The slowest come first.
apart="privilege gpu filesystems secrets tmp disk kernel memory workspace clock listeners commands leftovers"
inline="system shell"
# With no D-Bus and no systemd, these two ask nothing, and so need no process.
if [ -S /run/dbus/system_bus_socket ] || [ -e /run/systemd/system ]; then
	apart="polkit units $apart"
else
	inline="$inline polkit units"
fi

# $input is SKIP|STAMP|COMMANDS|WORKSPACE. No part of it is ever run, expanded or
# used in arithmetic.
skip=${input%%|*}
input=${input#*|}
known_stamp=${input%%|*}
input=${input#*|}
wanted=${input%%|*}
workspace=${input#*|}
case $workspace in
/*) ;;
\~*) workspace=$HOME${workspace#?} ;;
*) workspace= ;;
esac
