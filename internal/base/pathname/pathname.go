// Package pathname tells from a path alone what kind of file it names.
package pathname

import (
	"path"
	"slices"
	"strings"
)

var (
	// Secret names a secret file or a folder of them, wherever it lies.
	Secret = Split(`.env .env.* .env-* .env_* *.env .envrc .dev.vars .netrc _netrc .pgpass .my.cnf .npmrc .pypirc
		.git-credentials .htpasswd .vault-token .vault_pass* .s3cfg .boto .modal.toml .ssh .aws .gnupg .kube .azure
		.docker/config.json id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key *.p12 *.pfx *.jks *.keystore *.ppk
		*.kdbx *.keytab *.tfstate *.tfstate.backup credentials.json .credentials.json credentials.toml
		service-account*.json service_account*.json client_secret*.json secrets.json secrets.yml secrets.yaml
		secrets.toml .secrets kubeconfig *.kubeconfig`)
	// Harmless files are no secret, because their own name says that they are a template, public, or source code.
	Harmless = Split(`*.example *.sample *.template *.dist *.tmpl *.tpl *.defaults *.schema *.example.*
		*.sample.* *.template.* example.* sample.* template.* *.pub *.md *.go *.ts *.js *.py *.rs cert.pem
		*-cert.pem *.cert.pem *_cert.pem ca.pem cacert.pem ca-*.pem chain.pem fullchain.pem public*.pem *public.pem
		*.pub.pem public.key`)

	// Credentials are where a home folder or the system keeps secrets.
	Credentials = Split(`.ssh .aws .gnupg .kube .azure .docker .oci .config/gcloud .config/gh .config/op
		.config/rclone .netrc .git-credentials .npmrc .pypirc .pgpass .my.cnf .modal.toml .vault-token .terraform.d
		.password-store .local/share/keyrings library/keychains .mozilla .config/google-chrome .config/chromium
		.cargo/credentials* .claude/.credentials.json .codex/auth.json .*_history etc/shadow* etc/gshadow*
		etc/sudoers* etc/ssh/ssh_host_* etc/ssl/private run/secrets proc/*/environ proc/*/mem proc/*/task
		proc/kcore`)
)

// A Pattern is the elements of a relative path, each of which may have wildcards.
type Pattern []string

// Split compiles a list of patterns with spaces between them.
func Split(list string) []Pattern { return Compile(strings.Fields(list)) }

// Compile makes a pattern of each text.
func Compile(texts []string) []Pattern {
	var all []Pattern
	for _, text := range texts {
		all = append(all, Elements(text))
	}
	return all
}

// Elements splits a path, in lower case. It also drops the dots and spaces that Windows ignores at the end of a name.
func Elements(name string) []string {
	parts := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '/' })
	for i, part := range parts {
		parts[i] = strings.TrimRight(part, ". ")
	}
	return parts
}

// Within reports whether some run of the elements fits one of the patterns.
func Within(list []Pattern, parts []string) bool {
	for start := range parts {
		for _, p := range list {
			if len(p) <= len(parts)-start && slices.EqualFunc(p, parts[start:start+len(p)], Fits) {
				return true
			}
		}
	}
	return false
}

// Fits is path.Match, with short cuts: a run holds every file of a workspace against every pattern.
func Fits(pattern, name string) bool {
	if pattern == "" || name == "" {
		return pattern == name
	}
	// A name that is itself a pattern fits if it is aimed at hidden files or keys.
	// Others, such as *.json, are too wide to tell.
	if (name[0] == '.' || strings.HasPrefix(name, "id_")) && strings.ContainsAny(name, "*?[") {
		if ok, _ := path.Match(name, strings.TrimSuffix(pattern, "*")); ok {
			return true
		}
	}
	special := func(c byte) bool { return c == '*' || c == '?' || c == '[' || c == ']' || c == '\\' }
	first, last := pattern[0], pattern[len(pattern)-1]
	startsOtherwise := !special(first) && first != name[0]
	endsOtherwise := !special(last) && last != name[len(name)-1]
	if startsOtherwise || endsOtherwise {
		return false
	}
	ok, _ := path.Match(pattern, name)
	return ok
}

// IsSecret reports whether a path on any machine names a secret file.
func IsSecret(name string) bool {
	return OrItsOriginal(Elements(name), func(parts []string) bool {
		return (Within(Secret, parts) || Within(Credentials, parts)) && !Within(Harmless, parts[len(parts)-1:])
	})
}
