package inventory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// TrustOptions say which host key to trust, and what becomes of the pins that are there.
type TrustOptions struct {
	Fingerprint string // in any form that knownhosts.ParseFingerprints reads
	HostKey     string // a whole public key, which is pinned without connecting
	Replace     bool   // drop the other pins
	Add         bool   // keep the other pins
	// Confirm, used if no key is named, shows a person the key that the host
	// offers. It returns a fingerprint, Unverified, or nothing to give up.
	Confirm func(ctx context.Context, host report.Result, offered string) (string, error)
}

// Unverified is the answer of a person who can't compare the key.
const Unverified = "unverified"

var (
	errDeclined     = errors.New("no fingerprint was given")
	readFingerprint = fault.OnTarget("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub")
)

func (o TrustOptions) namesKey() bool { return o.Fingerprint != "" || o.HostKey != "" }

func (o TrustOptions) check(target targets.Target) (err error) {
	switch {
	case !o.namesKey():
	case !backend.IsHost(target.Backend):
		err = noHostKey(target)
	case o.HostKey != "":
		_, err = parseHostKey(o.HostKey)
	default:
		_, err = knownhosts.ParseFingerprints(o.Fingerprint)
	}
	return err
}

func noHostKey(target targets.Target) error {
	return fault.New(report.Usage, fault.Ours("doctor %s", target.Name),
		"%s is a %s target, and has nothing to do with SSH keys", target.Name, target.Backend)
}

// Trust pins a target's host key.
func (inv *Inventory) Trust(ctx context.Context, name string, options TrustOptions) report.Report {
	s := inv.Snapshot()
	defer s.Close()
	target, err := s.Named(name)
	if err == nil && !backend.IsHost(target.Backend) {
		err = noHostKey(target)
	}
	if err == nil {
		err = options.check(target)
	}
	if err != nil {
		return outcome.Failure("trust", report.ReadOnly, err)
	}
	vouched, err := s.findVouchedKey(ctx, target, options)
	if errors.Is(err, errDeclined) {
		err = fault.New(report.HostKeyUntrusted, readFingerprint,
			"there is no fingerprint to compare with, so nothing was pinned. "+
				"Read it on the host's console. Then run this again, or give it to add or trust with --fingerprint")
	}
	if err == nil {
		err = inv.Reconfigure("trust", "", []string{name}, func(s *Snapshot) ([]Rewrite, error) {
			return s.planPin(target, vouched, options)
		})
	}
	return inv.trustReport("trust", s, target, vouched, err)
}

func (inv *Inventory) trustReport(
	command string, before *Snapshot, target targets.Target, vouched *vouchedKey, err error,
) report.Report {
	if err == nil {
		saved := inv.List(command, Selection{Names: []string{target.Name}})
		saved.Mode = report.Mutating
		if saved.OK && vouched != nil {
			inv.showPin(&saved.Results[0], target, vouched.pin.Key)
		}
		return saved
	}
	inv.auditRefusal(command, target.Name, err)
	if !before.HasFile(target.Name) {
		err = before.explainUnsaved(target, err)
	}
	jumps, _ := before.JumpsTo(target)
	return outcome.Report(command, report.ReadOnly, outcome.Finish(Describe(target, jumps), err))
}

// showPin makes a result name the key that was just pinned, which need not be the target's first.
func (inv *Inventory) showPin(result *report.Result, target targets.Target, key ssh.PublicKey) {
	known, err := inv.readKnownHosts()
	if err != nil {
		return
	}
	pins := ownPins(known, target)
	at := slices.IndexFunc(pins, func(pin knownhosts.Pin) bool { return pin.Is(key) })
	if at < 0 || len(pins) == 1 {
		return
	}
	result.Identity.HostKey = ssh.FingerprintSHA256(key)
	result.Checks = []report.Check{PinCheck(target.Name, pins[at])}
	result.Checks[0].Summary += fmt.Sprintf(", one of its %d pins", len(pins))
	*result = outcome.Finish(*result, nil)
}

// explainUnsaved replaces a next command that names a target which add did not save.
func (s *Snapshot) explainUnsaved(target targets.Target, cause error) error {
	err := fault.From(cause)
	words := strings.Fields(err.Next.Command)
	if len(words) < 3 || words[0] != "spark-remote" || words[2] != target.Name {
		return err
	}
	sharers := s.byPin()[pinAddressOf(target)]
	switch {
	case err.Code != report.HostKeyChanged:
		err.Next = fault.Ours("add --help")
	case len(sharers) == 0:
		err.Next = fault.Edit(s.inv.knownHostsPath())
	default:
		err.Message += "; " + sharers[0] + " has the same address, and so the same pin"
		err.Next = fault.Ours("trust %s --replace", sharers[0])
	}
	return err
}

// A vouchedKey is a host key that a person has vouched for.
type vouchedKey struct {
	pin   knownhosts.Pin
	shown []ssh.PublicKey // every key that the host proved it holds
}

// findVouchedKey returns the key that the options name. Unless they hold the whole key,
// it connects to the host, without logging in.
func (s *Snapshot) findVouchedKey(
	ctx context.Context, target targets.Target, options TrustOptions,
) (*vouchedKey, error) {
	switch {
	case options.HostKey != "":
		key, err := parseHostKey(options.HostKey)
		return &vouchedKey{pin: pinOfToday(key)}, err
	case options.Fingerprint != "":
		return s.findByFingerprint(ctx, target, options.Fingerprint, nil, options)
	case options.Confirm == nil:
		return nil, errDeclined
	}
	shown, err := s.hostKeys(ctx, target, func(ssh.PublicKey) bool { return true })
	if err != nil {
		return nil, err
	}
	if err := s.refuseChange(target, shown[0], options); err != nil {
		return nil, err
	}
	jumps, _ := s.JumpsTo(target)
	answer, err := options.Confirm(ctx, Describe(target, jumps), knownhosts.Describe(shown[0]))
	switch {
	case err != nil:
		return nil, err
	case answer == "":
		return nil, errDeclined
	case answer == Unverified:
		pin := pinOfToday(shown[0])
		pin.Unverified = true
		return &vouchedKey{pin, shown}, nil
	}
	return s.findByFingerprint(ctx, target, answer, shown, options)
}

func pinOfToday(key ssh.PublicKey) knownhosts.Pin {
	return knownhosts.Pin{Key: key, Date: time.Now().UTC()}
}

// findByFingerprint asks the host for its keys, unless the right one is among those that it has shown.
func (s *Snapshot) findByFingerprint(
	ctx context.Context, target targets.Target, pasted string, shown []ssh.PublicKey, options TrustOptions,
) (*vouchedKey, error) {
	fingerprints, err := knownhosts.ParseFingerprints(pasted)
	if err != nil {
		return nil, err
	}
	matches := func(key ssh.PublicKey) bool { return slices.Contains(fingerprints, ssh.FingerprintSHA256(key)) }
	if !slices.ContainsFunc(shown, matches) {
		if shown, err = s.hostKeys(ctx, target, matches); err != nil {
			return nil, err
		}
	}
	if at := slices.IndexFunc(shown, matches); at >= 0 {
		return &vouchedKey{pinOfToday(shown[at]), shown}, nil
	}
	if err := s.refuseChange(target, shown[0], options); err != nil {
		return nil, err
	}
	mismatch := fault.New(report.HostKeyUntrusted, readFingerprint,
		"the host holds no key with the fingerprint %s, so nothing was saved: "+
			"it is another machine's, or someone is intercepting",
		strings.Join(excerpt.Items(fingerprints, 4), " or "))
	for _, key := range shown {
		mismatch.Details = append(mismatch.Details, "offered  "+knownhosts.Describe(key))
	}
	return nil, mismatch
}

// refuseChange fails if a host shows another key than its pinned one, and the user did not expect that.
func (s *Snapshot) refuseChange(target targets.Target, shown ssh.PublicKey, options TrustOptions) error {
	known, err := s.knownHosts()
	if err != nil {
		return err
	}
	if _, err := known.Verify(target, shown); fault.Is(err, report.HostKeyChanged) && !options.Replace && !options.Add {
		return err
	}
	return nil
}

func (s *Snapshot) scanner(target targets.Target) (lane.Scanner, error) {
	found, err := s.LaneFor(target)
	if err != nil {
		return nil, err
	}
	scanner, ok := found.(lane.Scanner)
	if !ok {
		return nil, noHostKey(target)
	}
	return scanner, nil
}

func (s *Snapshot) hostKeys(
	ctx context.Context, target targets.Target, enough func(ssh.PublicKey) bool,
) ([]ssh.PublicKey, error) {
	scanner, err := s.scanner(target)
	if err != nil {
		return nil, err
	}
	jumps, err := s.JumpsTo(target)
	if err != nil {
		return nil, err
	}
	ctx, cancel := lane.WithBudget(ctx, DefaultTimeout)
	defer cancel()
	return scanner.HostKeys(ctx, lane.Spec{Target: target, Jumps: jumps}, enough)
}

// parseHostKey reads the value of --host-key: a line of a .pub file, or of ssh-keyscan.
// No error repeats the text, because it may be a private key.
func parseHostKey(pasted string) (ssh.PublicKey, error) {
	refuse := func(problem string) error {
		next := fault.OnTarget("cat /etc/ssh/ssh_host_ed25519_key.pub")
		return fault.New(report.Usage, next, "--host-key %s", problem)
	}
	text := strings.Trim(pasted, "\uFEFF \t\r\n\"'")
	key, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(text))
	switch {
	case strings.Contains(text, "PRIVATE KEY"):
		return nil, refuse("is a private key, which must stay on its host; give the text of the .pub file")
	case strings.HasPrefix(text, "@"):
		return nil, refuse("takes a host's own key; a line with @cert-authority or @revoked belongs in known_hosts")
	case err != nil && strings.Contains(text, "SHA256:"):
		return nil, refuse("takes a whole public key; give a fingerprint to --fingerprint")
	case err != nil:
		return nil, refuse(
			`takes the text of a public key, such as "ssh-ed25519 AAAA…", and this is none or is cut short`)
	case len(bytes.TrimSpace(rest)) > 0:
		return nil, refuse("holds several lines; give one key, and pin any other with trust --add")
	}
	if certificate, ok := key.(*ssh.Certificate); ok {
		key = certificate.Key
	}
	if key.Type() == "ssh-dss" || strings.HasPrefix(key.Type(), "sk-") {
		return nil, refuse("must be an Ed25519, ECDSA or RSA key")
	}
	return key, nil
}
