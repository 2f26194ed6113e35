#!/usr/bin/env bash
# The steps of action.yml. Its inputs arrive only as variables, and are never read as shell code.
set -euo pipefail
folder=$RUNNER_TEMP/spark-remote

install() {
	if ! command -v go >/dev/null; then
		echo 'this runner has no Go; add a step that uses actions/setup-go before this one' >&2
		exit 2
	fi
	# Go fetches the version that go.mod names for this one command, so the job keeps its own.
	GOTOOLCHAIN=auto go -C "$GITHUB_ACTION_PATH" build -buildvcs=false -o "$folder/spark-remote" ./cmd/spark-remote
	echo "$folder" >>"$GITHUB_PATH"
}

doctor() {
	local names=() tags=() selection=() status=0
	read -r -d '' -a names <<<"$INPUT_TARGETS" || true
	read -r -d '' -a tags <<<"$INPUT_TAGS" || true
	if [ $((${#names[@]} + ${#tags[@]})) = 0 ]; then selection=(--all); fi
	for tag in ${tags[@]+"${tags[@]}"}; do selection+=("--tag=$tag"); done
	selection+=(-- ${names[@]+"${names[@]}"})

	# A host's text must not pass for one of the runner's commands.
	local token
	token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
	echo "::stop-commands::$token"
	rm -f "$folder/summary.md"
	"$folder/spark-remote" doctor "--home=$INPUT_HOME" --identity-env INPUT_KEY "--strict=$INPUT_STRICT" \
		"--junit=$INPUT_JUNIT" "--report=markdown=$folder/summary.md" "${selection[@]}" || status=$?
	echo "::$token::"
	if [ -f "$folder/summary.md" ]; then cat "$folder/summary.md" >>"$GITHUB_STEP_SUMMARY"; fi
	exit "$status"
}

case $1 in
install) install ;;
doctor) doctor ;;
esac
