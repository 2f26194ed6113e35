package sshlane

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane/sshkey"
	"github.com/spark-remote/spark-remote/report"
)

// explainLogin takes a banner as the server's reason only if it answered a signature.
// An ordinary banner may say anything.
func (a *attempt) explainLogin(cause error, timedOut bool) *report.Error {
	user := a.target.User
	reason := strings.ToLower(a.bannerAfterSigning)
	text := strings.ToLower(cause.Error())
	rejected := strings.Contains(text, "unable to authenticate")
	// Some servers hang up without a word once they have refused enough keys.
	hungUpOnKeys := !rejected && a.signedBy == nil && a.keysShown > 1
	tooMany := strings.Contains(text, "too many authentication failures") || hungUpOnKeys
	switch {
	case timedOut:
		return a.explainStall()
	case strings.Contains(reason, "account has expired"), strings.Contains(reason, "account expired"):
		return fault.New(report.AccountUnavailable, fault.OnTarget("sudo chage -E -1 %s", user),
			"the account %s has expired", user)
	case a.factorsPassed > 0 && a.signedBy != nil:
		return a.withQuestion(fault.New(report.AuthRejected, a.showSettings("authenticationmethods"),
			"the key was accepted, but the server also wants %s; "+
				"give this account a Match block with AuthenticationMethods publickey",
			strings.Join(a.methods, " or ")))
	case !a.triedKeys && (rejected || a.triedInteractive):
		return a.withQuestion(fault.New(report.AuthRejected, a.showSettings("pubkeyauth|authenticationmethods"),
			"the server takes no keys for %s, only: %s. Set PubkeyAuthentication yes there",
			user, cmp.Or(strings.Join(a.methods, ", "), "nothing at all")))
	case tooMany && a.keysShown < len(a.choice.Keys):
		return a.withKeysTried(fault.New(report.AuthRejected, fault.OnClient("ssh-add -L"),
			"the server stopped looking after %d of %d keys. "+
				"Save the right one as a .pub file, and set identity_file to that",
			a.keysShown, len(a.choice.Keys)))
	case rejected || tooMany:
		return a.withKeysTried(a.explainRejection())
	case a.signedBy != nil && reason != "":
		// PAM sends the text of a nologin file as a banner, and hangs up.
		err := fault.New(report.AccountUnavailable, fault.OnTarget("ls -l /run/nologin /etc/nologin; "+sshdLog.Command),
			"the key was accepted, but the server lets %s no further; it may still be booting (see its banner)", user)
		err.Retriable = true
		err.NeedsHuman = false
		return err
	case a.signedBy != nil:
		return fault.New(report.AccountUnavailable, sshdLog,
			"the server accepted the key and then hung up: "+
				"a rule such as pam_access keeps %s out, or the connection was lost", user)
	}
	return fault.New(report.ConnectionClosed, sshdLog,
		"the server broke off the login of %s: %s", user, withoutPrefix(cause))
}

func (a *attempt) showSettings(pattern string) report.Next {
	return fault.OnTarget("sudo sshd -T -C %s | grep -iE %s", "user="+a.target.User, pattern)
}

func (a *attempt) explainStall() *report.Error {
	// A gateway shows a link before the first method, or in answer to a signature.
	linkCameFirst := a.methods == nil && strings.Contains(a.banner, "https://")
	if linkCameFirst || strings.Contains(a.bannerAfterSigning, "https://") || a.triedInteractive {
		err := fault.New(report.HandshakeTimeout, fault.Ours("doctor %s --timeout 2m", a.target.Name),
			"the login stalled; the server seems to wait for a person's approval (see its banner)")
		err.NeedsHuman = true
		return err
	}
	return fault.New(report.HandshakeTimeout, sshdLog,
		"the host key is right, but the login of %s stalled: the server may be waiting for a directory service or DNS",
		a.target.User)
}

func (a *attempt) explainRejection() *report.Error {
	user, first := a.target.User, a.choice.Keys[0].PublicKey()
	if a.choice.Lapsed != nil {
		return fault.From(a.choice.Lapsed)
	}
	if a.signedBy != nil {
		return fault.New(report.AuthRejected, sshdLog,
			"the server knows the key, but rejected the login of %s: "+
				"a rule such as PermitRootLogin forbids it, or the account is locked",
			user)
	}
	var err *report.Error
	if locked := a.explainLockedRejection(); locked != nil {
		err = locked
	} else if certificate, ok := first.(*ssh.Certificate); ok {
		err = fault.New(report.AuthRejected, a.showSettings("trustedusercakeys|principals"),
			"the server rejected the certificate, which is for [%s], as a login of %s. It does not say why: "+
				"it does not trust %s, the principals do not fit, or the user name is wrong",
			strings.Join(certificate.ValidPrincipals, ", "), user, knownhosts.Describe(certificate.SignatureKey))
	} else {
		err = fault.New(report.AuthRejected, a.installKey(first),
			"the server rejected the login of %s. It does not say why: "+
				"the key is not in that account's authorized_keys, "+
				"the user name is wrong, or the account is locked", user)
	}
	err.Details = []string{
		"if the key is installed: others can write to the home, ~/.ssh or authorized_keys (StrictModes), " +
			"or AllowUsers, a from= option, SELinux or the key's type rules it out",
		"only sshd's log says which; on the target: " + sshdLog.Command,
	}
	return err
}

// installKey never gives a shell to a key from the command line. That may be CI's, or one that was retired.
func (a *attempt) installKey(key ssh.PublicKey) report.Next {
	switch {
	case a.env.Key.Variable != "":
		return fault.Ours("authorize %s", a.target.Name)
	case a.env.Key.Path != "":
		return sshdLog
	}
	// The inner echo ends a last line that has no newline.
	const install = `echo %s | sudo -H -u %s sh -c 'umask 077; ` +
		`mkdir -p ~/.ssh; { echo; cat; } >> ~/.ssh/authorized_keys'`
	return fault.OnTarget(install, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), a.target.User)
}

func (a *attempt) withQuestion(err *report.Error) *report.Error {
	err.Details = append(err.Details, quoteLines("it asked, and we never answer: ", a.question, 1)...)
	return err
}

func (a *attempt) withKeysTried(err *report.Error) *report.Error {
	var lines []string
	for _, key := range a.choice.Keys[:min(a.keysShown, 12)] {
		described := knownhosts.Describe(sshkey.Plain(key.PublicKey()))
		lines = append(lines, fmt.Sprintf("tried %s as %s, from %s", described, a.target.User, key.Origin))
	}
	if skipped := fault.From(a.choice.PassedOver); skipped != nil {
		lines = append(lines, "not tried: "+skipped.Message+"; to use it: "+skipped.Next.Command)
	}
	if a.target.IdentityAgent == "" {
		lines = append(lines,
			"if ssh gets in with a key of an agent, set identity_agent to that agent's socket, or to SSH_AUTH_SOCK")
	}
	err.Details = append(lines, err.Details...)
	return err
}
