package lane

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/probes"
)

// The loader's exit statuses. With any of them, nothing of the probe has run.
const (
	// exitNotGranted is a script's own, for an input that has no grant.
	exitNotGranted = 95
	exitCutShort   = 97
	exitNoHashTool = 98
	exitWrongHash  = 99
)

const readyLine = "SR1-READY"

// loader reads a probe from stdin, and runs it only if its SHA-256 is one of the
// loader's arguments. It passes through any login shell in single quotes, so it
// holds no quote of that kind, backslash, newline or "!", which csh and fish alter.
// Nor does it hold a double quote, which Dropbear's authorized_keys can't escape:
// "set -f" and an empty IFS keep each expansion whole instead. Lines with control
// bytes are dropped, since a shell may expand those one way to hash and another to run.
const loader = `P=$PATH;PATH=/usr/bin:/bin:/usr/sbin:/sbin:$PATH;LC_ALL=C;export PATH LC_ALL;` +
	`echo;echo ` + readyLine + `;` +
	`while read -r m n t||exit 97;do case x$m in x#SR1)break;;esac;done;` +
	`I=$IFS;IFS=;set -f;` +
	`p=$(sed -n -e /^#SR1-END/q -e /[^[:print:][:blank:]]/d -e s/^#//p)||exit 98;` +
	`h=$(printf %s%.1s $p ${I#??}|` +
	`{ sha256sum||shasum -a 256||openssl dgst -sha256 -r||busybox sha256sum;} 2>/dev/null)||exit 98;` +
	`for a do if [ x${h%% *} = x$a ];then IFS=$I eval $p;exit;fi;done;exit 99`

// A Grant permits one input of a probe. Whoever holds a locked key chooses that input, but can't
// change the loader's arguments. So a script that must not obey every input looks for its grant
// in "$@", as the word KIND:SHA256.
type Grant struct {
	// App and Path are empty, unless the grant is for deploys.
	App, Path string

	kind   string
	digest [sha256.Size]byte
}

// DeployGrant permits the deploy scripts for an app at a path, which the scripts are given as this address.
func DeployGrant(app, path, address string) Grant {
	return Grant{App: app, Path: path, kind: "deploy", digest: sha256.Sum256([]byte(address))}
}

// ChecksGrant permits exactly these questions of declared checks.
func ChecksGrant(questions string) Grant {
	return Grant{kind: "checks", digest: sha256.Sum256([]byte(questions))}
}

func (g Grant) String() string { return fmt.Sprintf("%s:%x", g.kind, g.digest) }

// LoaderArgv is what a sandbox starts to run a probe.
func LoaderArgv(probe probes.Probe, grants ...Grant) []string {
	return append([]string{"/bin/sh", "-c", loader, "sr"}, loaderArguments([]probes.Probe{probe}, grants)...)
}

// LoaderCommand is what a login shell is given to run a probe.
func LoaderCommand(probe probes.Probe, grants ...Grant) string {
	return LockedCommand([]probes.Probe{probe}, grants...)
}

// LockedCommand is what a login shell is given to run any one of the probes. It
// is made of constants and hashes alone.
func LockedCommand(allowed []probes.Probe, grants ...Grant) string {
	return "exec /bin/sh -c '" + loader + "' sr " + strings.Join(loaderArguments(allowed, grants), " ")
}

func loaderArguments(allowed []probes.Probe, grants []Grant) []string {
	var words []string
	for _, probe := range allowed {
		words = append(words, probe.SHA256())
	}
	for _, grant := range grants {
		words = append(words, grant.String())
	}
	return words
}

// payload is the loader's input. The empty lines feed start-up files that call
// read, and a sed that looks ahead. Every other line is a comment to any shell,
// in case a start-up file has replaced the loader with one.
func payload(script, nonce string, seconds int, input string) []byte {
	text := fmt.Appendf(nil, "%s#SR1 %s %d %s\n", strings.Repeat("\n", 16), nonce, seconds, input)
	const end = "#SR1-END\n\n\n"
	text = slices.Grow(text, len(script)+strings.Count(script, "\n")+len(end))
	for line := range strings.Lines(script) {
		text = append(append(text, '#'), line...)
	}
	return append(text, end...)
}
