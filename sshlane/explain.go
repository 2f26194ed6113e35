package sshlane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/lane/sshkey"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

// The unit is ssh on Debian and its kin, and sshd elsewhere.
var (
	startSSHD   = report.Next{On: report.Target, Command: "sudo systemctl start sshd || sudo systemctl start ssh"}
	restartSSHD = report.Next{On: report.Target, Command: "sudo systemctl restart sshd || sudo systemctl restart ssh"}
	sshdLog     = report.Next{On: report.Target, Command: "sudo journalctl -u ssh -u sshd -n 20"}
)

// explain names the cause of a failed handshake, by the stage that it reached.
func (a *attempt) explain(ctx context.Context, cause error) error {
	if known, ok := errors.AsType[*report.Error](cause); ok {
		return known // from our own host key check or signer
	}
	if ctx.Err() != nil && !lane.TimedOut(ctx) {
		return interrupted(a.target)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	var err *report.Error
	switch version, opening := a.wire.heard(); {
	case a.unsigned != nil && a.signedBy == nil:
		err = fault.From(a.unsigned) // the server would have taken that key
	case version == "":
		err = a.explainOpening(opening, a.silent || ctx.Err() != nil)
	case a.hostKey == nil:
		err = a.explainKeyExchange(version, cause, ctx.Err() != nil)
	default:
		err = a.explainLogin(cause, ctx.Err() != nil)
	}
	err.Details = append(err.Details, quoteLines("banner: ", a.banner, 8)...)
	return err
}

func (a *attempt) explainOpening(opening string, timedOut bool) *report.Error {
	where := endpoint(a.target)
	var err *report.Error
	switch {
	case opening == "" && timedOut:
		return fault.New(report.NoBanner, restartSSHD, "%s is open, but sent no SSH banner in time: sshd is stuck or still starting, or a proxy has nothing behind it", where)
	case opening == "":
		return fault.New(report.ConnectionClosed, sshdLog, "%s closed the connection without a word: sshd is overloaded or has banned this address, or a proxy has nothing behind it", where)
	case strings.Contains(opening, "MaxStartups"), strings.Contains(opening, "Not allowed at this time"):
		err = fault.New(report.ConnectionClosed, fault.OnTarget("sudo sshd -T | grep -iE 'maxstartups|persource'"),
			"%s turned us away: it has too many unfinished logins (MaxStartups), or a penalty on this address", where)
	default:
		err = fault.New(report.NotSSH, fault.OnTarget("sudo ss -ltnp"), "%s answers, but not in SSH; find the port of sshd, and set port to it", where)
	}
	err.Details = quoteLines("it said: ", opening, 1)
	return err
}

func (a *attempt) explainKeyExchange(version string, cause error, timedOut bool) *report.Error {
	where := endpoint(a.target)
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](cause); ok {
		err := fault.New(report.NoCommonAlgorithm, fault.OnTarget("sudo sshd -T | grep -iE '^(kexalgorithms|hostkeyalgorithms|ciphers|macs) '"),
			"%s and this client share no algorithm for %s; enable one of ours there", where, mismatch.What)
		err.Details = []string{"it offers: " + strings.Join(mismatch.RequestedAlgorithms, ", "), "we offer: " + strings.Join(mismatch.SupportedAlgorithms, ", ")}
		return err
	}
	switch {
	case !strings.HasPrefix(version, "SSH-2.0-") && !strings.HasPrefix(version, "SSH-1.99-"):
		return fault.New(report.NotSSH, fault.OnTarget("sudo ss -ltnp"), "%s does not speak version 2 of SSH: it said %q", where, version)
	case timedOut:
		return fault.New(report.HandshakeTimeout, restartSSHD, "%s (%s) stalled in the key exchange: it is overloaded, or the path drops large packets", where, version)
	}
	return fault.New(report.ConnectionClosed, sshdLog, "%s (%s) broke off the key exchange: %s", where, version, brief(cause))
}

// explainLogin reads a banner as a verdict only if it came in answer to a
// signature. An ordinary one may say anything.
func (a *attempt) explainLogin(cause error, timedOut bool) *report.Error {
	user, verdict, text := a.target.User, strings.ToLower(a.verdict), strings.ToLower(cause.Error())
	rejected := strings.Contains(text, "unable to authenticate")
	// Some servers hang up without a word once they have refused enough keys.
	tooMany := strings.Contains(text, "too many authentication failures") || !rejected && a.signedBy == nil && a.reached > 1
	switch {
	case timedOut && (a.methods == nil && strings.Contains(a.banner, "https://") || strings.Contains(verdict, "https://")):
		err := fault.New(report.HandshakeTimeout, fault.Ours("doctor %s --timeout 2m", a.target.Name), "the login stalled; the server seems to wait for a person's approval (see its banner)")
		err.NeedsHuman = true
		return err
	case timedOut:
		return fault.New(report.HandshakeTimeout, sshdLog, "the host key is right, but the login of %s stalled: the server may be waiting for a directory service or DNS", user)
	case strings.Contains(verdict, "account has expired"), strings.Contains(verdict, "account expired"):
		return fault.New(report.AccountUnavailable, fault.OnTarget("sudo chage -E -1 %s", user), "the account %s has expired", user)
	case a.accepted > 0:
		return fault.New(report.AuthRejected, fault.OnTarget("sudo sshd -T -C %s | grep -i authenticationmethods", "user="+user),
			"the key was accepted, but the server also wants %s; give this account a Match block with AuthenticationMethods publickey", strings.Join(a.methods, " or "))
	case rejected && !a.offered:
		return fault.New(report.AuthRejected, fault.OnTarget("sudo sshd -T -C %s | grep -iE 'pubkeyauth|authenticationmethods'", "user="+user),
			"the server takes no keys for %s, only: %s. Set PubkeyAuthentication yes there", user, cmp.Or(strings.Join(a.methods, ", "), "nothing at all"))
	case tooMany && a.reached < len(a.choice.Keys):
		return a.withKeysTried(fault.New(report.AuthRejected, fault.OnClient("ssh-add -L"),
			"the server stopped looking after %d of %d keys. Save the right one as a .pub file, and set identity_file to that", a.reached, len(a.choice.Keys)))
	case rejected || tooMany:
		return a.withKeysTried(a.explainRejection())
	case a.signedBy != nil && verdict != "":
		// PAM sends the text of a nologin file as a banner, and hangs up.
		err := fault.New(report.AccountUnavailable, fault.OnTarget("ls -l /run/nologin /etc/nologin; sudo journalctl -u ssh -u sshd -n 20"),
			"the key was accepted, but the server lets %s no further; it may still be booting (see its banner)", user)
		err.Retriable, err.NeedsHuman = true, false
		return err
	case a.signedBy != nil:
		return fault.New(report.AccountUnavailable, sshdLog, "the server accepted the key and then hung up: a rule such as pam_access keeps %s out, or the connection was lost", user)
	}
	return fault.New(report.ConnectionClosed, sshdLog, "the server broke off the login of %s: %s", user, brief(cause))
}

func (a *attempt) explainRejection() *report.Error {
	user, first := a.target.User, a.choice.Keys[0].PublicKey()
	if a.choice.Lapsed != nil {
		return fault.From(a.choice.Lapsed)
	}
	if a.signedBy != nil {
		return fault.New(report.AuthRejected, sshdLog,
			"the server knows the key, but rejected the login of %s: a rule such as PermitRootLogin forbids it, or the account is locked", user)
	}
	if certificate, ok := first.(*ssh.Certificate); ok {
		return fault.New(report.AuthRejected, fault.OnTarget("sudo sshd -T -C %s | grep -iE 'trustedusercakeys|principals'", "user="+user),
			"the server rejected the certificate, which is for [%s], as a login of %s. It does not say why: it does not trust %s, the principals do not fit, or the user name is wrong",
			strings.Join(certificate.ValidPrincipals, ", "), user, hostkeys.Describe(certificate.SignatureKey))
	}
	// The first echo ends a last line that has no newline.
	install := fault.OnTarget(`echo %s | sudo -H -u %s sh -c 'umask 077; mkdir -p ~/.ssh; { echo; cat; } >> ~/.ssh/authorized_keys'`,
		strings.TrimSpace(string(ssh.MarshalAuthorizedKey(first))), user)
	return fault.New(report.AuthRejected, install,
		"the server rejected the login of %s. It does not say why: the key is not in that account's authorized_keys, the user name is wrong, or the account is locked", user)
}

func (a *attempt) withKeysTried(err *report.Error) *report.Error {
	for _, key := range a.choice.Keys[:min(a.reached, 12)] {
		err.Details = append(err.Details, fmt.Sprintf("tried %s as %s, from %s", hostkeys.Describe(sshkey.Plain(key.PublicKey())), a.target.User, key.Origin))
	}
	if skipped := fault.From(a.choice.PassedOver); skipped != nil {
		err.Details = append(err.Details, "not tried: "+skipped.Message+"; to use it: "+skipped.Next.Command)
	}
	return err
}

func brief(cause error) string {
	return strings.TrimPrefix(strings.TrimPrefix(cause.Error(), "ssh: handshake failed: "), "ssh: ")
}

// quoteLines redacts a host's text whole, and only then keeps its first lines.
func quoteLines(label, text string, limit int) []string {
	var lines []string
	for line := range strings.Lines(redact.String(text)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, label+line)
		}
	}
	return slices.Clip(lines[:min(len(lines), limit)])
}
