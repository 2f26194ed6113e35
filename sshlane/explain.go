package sshlane

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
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
	if isInterrupted(ctx) {
		return interrupted(a.target)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	timedOut := ctx.Err() != nil
	var err *report.Error
	switch version := a.wire.serverVersion(); {
	case a.signingErr != nil && a.signedBy == nil:
		err = fault.From(a.signingErr) // The server would have taken that key.
	case a.wire.unfinishedVersion() != "" && strings.Contains(cause.Error(), "overflow reading version"):
		err = fault.New(report.NotSSH, fault.OnTarget("sudo sshd -T | grep -i versionaddendum"),
			"%s is an SSH server, but its version line is too long: the protocol allows %d bytes. "+
				"Shorten its VersionAddendum", endpoint(a.target), maxVersionLine)
		err.Details = quoteLines("it said: ", a.wire.unfinishedVersion(), 1)
	case version == "":
		err = a.explainOpening(a.wire.firstBytes(), a.bannerOverdue || timedOut)
	case a.hostKey == nil:
		err = a.explainKeyExchange(version, cause, timedOut)
	default:
		err = a.explainLogin(cause, timedOut)
	}
	err.Details = append(err.Details, quoteLines("banner: ", a.banner, 8)...)
	return err
}

func (a *attempt) explainOpening(opening string, timedOut bool) *report.Error {
	where := endpoint(a.target)
	var err *report.Error
	switch {
	case opening == "" && timedOut:
		return fault.New(report.NoBanner, restartSSHD,
			"%s is open, but sent no SSH banner in time: "+
				"sshd is stuck or still starting, or a proxy has nothing behind it", where)
	case opening == "":
		return fault.New(report.ConnectionClosed, sshdLog,
			"%s closed the connection without a word: "+
				"sshd is overloaded or has banned this address, or a proxy has nothing behind it", where)
	case strings.Contains(opening, "MaxStartups"), strings.Contains(opening, "Not allowed at this time"):
		err = fault.New(report.ConnectionClosed, fault.OnTarget("sudo sshd -T | grep -iE 'maxstartups|persource'"),
			"%s turned us away: it has too many unfinished logins (MaxStartups), or a penalty on this address", where)
	default:
		err = fault.New(report.NotSSH, fault.OnTarget("sudo ss -ltnp"),
			"%s answers, but not in SSH; find the port of sshd, and set port to it", where)
	}
	err.Details = quoteLines("it said: ", opening, 1)
	return err
}

func (a *attempt) explainKeyExchange(version string, cause error, timedOut bool) *report.Error {
	where := endpoint(a.target)
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](cause); ok {
		err := fault.New(report.NoCommonAlgorithm,
			fault.OnTarget("sudo sshd -T | grep -iE '^(kexalgorithms|hostkeyalgorithms|ciphers|macs) '"),
			"%s and this client share no algorithm for %s; enable one of ours there", where, mismatch.What)
		err.Details = []string{
			"it offers: " + strings.Join(mismatch.RequestedAlgorithms, ", "),
			"we offer: " + strings.Join(mismatch.SupportedAlgorithms, ", "),
		}
		return err
	}
	switch {
	case !strings.HasPrefix(version, "SSH-2.0-") && !strings.HasPrefix(version, "SSH-1.99-"):
		return fault.New(report.NotSSH, fault.OnTarget("sudo ss -ltnp"),
			"%s does not speak version 2 of SSH: it said %q", where, version)
	case timedOut:
		return fault.New(report.HandshakeTimeout, restartSSHD,
			"%s (%s) stalled in the key exchange: it is overloaded, or the path drops large packets", where, version)
	}
	return fault.New(report.ConnectionClosed, sshdLog,
		"%s (%s) broke off the key exchange: %s", where, version, withoutPrefix(cause))
}

// withoutPrefix is the text of an error of the library, without the words that say so.
func withoutPrefix(cause error) string {
	return strings.TrimPrefix(strings.TrimPrefix(cause.Error(), "ssh: handshake failed: "), "ssh: ")
}

// quoteLines redacts a host's text whole, and only then keeps its first lines.
func quoteLines(label, text string, limit int) []string {
	var lines []string
	for line := range strings.Lines(redact.String(text)) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, label+line)
		}
	}
	return slices.Clip(lines[:min(len(lines), limit)])
}
