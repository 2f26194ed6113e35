# shellcheck shell=sh
# Reads:  the environment, and whether credential files exist. It searches .npmrc and .docker/config.json. It
#         reports names, never values.
# Writes: nothing.
# Runs:   grep.

check_secrets() {
	IFS=$nl
	for line in $(export -p); do
		name=${line%%=*}
		name=${name##* }
		case $name in '' | [0-9]* | *[!A-Za-z0-9_]*) continue ;; esac
		# The line may be from the middle of a value, so only a variable's name gets past.
		eval "value=\${$name-}"
		case $value in
		'') ;;
		*://*:*@*) collect "@$name" 1 ;;
		*) case $name in
			*KEY* | *TOKEN* | *SECRET* | *PASS* | *key* | *token* | *secret* | *pass*) collect "$name" 1 ;;
			*) collect "$name" ;;
			esac ;;
		esac
	done
	tell_list variables
	flush
	cd "$HOME" || return
	set +f
	for file in .ssh/id_* .ssh/*.pem .aws/credentials .azure/msal_token_cache.json .config/gcloud/*credentials.* \
		.config/gh/hosts.yml .kube/config .netrc .git-credentials .pgpass .pypirc .vault-token .modal.toml \
		.cache/huggingface/token .env ${workspace:+"$workspace/.env"} .npmrc .docker/config.json; do
		if [ -f "$file" ] && [ -s "$file" ] && [ -r "$file" ]; then
			case $file in
			*.pub) ;;
			.npmrc | .docker/*) grep -Eq '_auth|_password|"auth"|token"' "$file" && collect "$file" ;;
			*) collect "$file" ;;
			esac
		fi
	done
	tell_list credential-files
}
