# shellcheck shell=sh disable=SC2034,SC2154
inline="$inline shell"

# The noise itself is seen by the client.
check_shell() { tell login-shell "${SHELL-}"; }
