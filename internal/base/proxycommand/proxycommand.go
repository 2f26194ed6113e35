// Package proxycommand hides the passwords in a proxy command.
package proxycommand

import (
	"regexp"
	"slices"

	"github.com/spark-remote/spark-remote/redact"
)

// Hidden stands in place of a password.
const Hidden = "[hidden]"

// secretWord is how the name of a setting or a flag ends if its value is a credential.
const secretWord = `(?i:auth|pass|passwd|password|passphrase|secret|token|credentials?|api-?key)`

// Mask returns a command as it may be shown, and the texts that it hid.
// It knows how socat, ncat, curl, proxytunnel, sshpass, cloudflared and the like take a credential.
func Mask(argv []string) (shown, hidden []string) {
	// In each, the last group is the credential. It runs to the end of the argument, since it may hold any character.
	within := []*regexp.Regexp{
		regexp.MustCompile(secretWord + `=(.+)`),                       // proxyauth=me:pw
		regexp.MustCompile(`(?:^|\s)-[\w-]*` + secretWord + `\s+(.+)`), // a script for sh -c
		regexp.MustCompile(`(?:^|\s)(?:-[PRUu]|--[\w-]*user)[\s=]*[^\s:]+:(.+)`),
		regexp.MustCompile(`(?i)authorization: *(.+)`),
		regexp.MustCompile(`(?:^|\s|=|//)[^\s:/=]+:([^\s/]\S*)@`), // me:pw@proxy
	}
	if slices.ContainsFunc(argv, regexp.MustCompile(`\bsshpass\b`).MatchString) {
		within = append(within, regexp.MustCompile(`(?:^|\s)-p\s*(.+)`))
	}
	for i, argument := range argv {
		// A flag is read together with its value.
		flag := ""
		if i > 0 && regexp.MustCompile(`^-[\w-]+$`).MatchString(argv[i-1]) {
			flag = argv[i-1] + " "
		}
		start := len(argument)
		for _, pattern := range within {
			if at := pattern.FindStringSubmatchIndex(flag + argument); at != nil && at[2] >= len(flag) {
				start = min(start, at[2]-len(flag))
				hidden = append(hidden, (flag + argument)[at[2]:at[3]])
			}
		}
		if start < len(argument) {
			argument = argument[:start] + Hidden
		} else if clean := redact.String(argument); clean != argument {
			hidden = append(hidden, argument)
			argument = clean
		}
		shown = append(shown, argument)
	}
	return shown, hidden
}
