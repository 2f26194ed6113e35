# shellcheck shell=sh
# Reads:  $SHELL.
# Writes: nothing.
# Runs:   nothing.

# The noise itself is seen by the client.
check_shell() { tell login-shell "${SHELL-}"; }
