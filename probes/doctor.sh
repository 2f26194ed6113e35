# shellcheck shell=sh disable=SC2154
prepare() { :; }

work() {
	say uid "$(id -u)"
	say kernel "$(uname -sr)"
}

tidy() { :; }
