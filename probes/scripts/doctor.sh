# shellcheck shell=sh
# Reads:  the doctor's input.
# Writes: nothing.
# Runs:   nothing.

# The slowest come first.
apart="privilege polkit units gpu filesystems secrets tmp disk kernel memory workspace"
apart="$apart clock listeners commands leftovers"
inline="system shell"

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
