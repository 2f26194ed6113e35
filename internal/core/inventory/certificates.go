package inventory

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/certify"
	"github.com/spark-remote/spark-remote/internal/core/lane/sshkey"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

func (inv *Inventory) certificates() certify.Folder {
	return certify.Folder(inv.Home.Path("certificates"))
}

// An authority signs the certificates of one authorize. They are written together at its end.
type authority struct {
	inv    *Inventory
	path   string
	signer ssh.Signer
	// signed holds each file by the digest of its terms. So a security key needs one touch for a uniform fleet.
	signed   map[string][]byte
	rewrites []Rewrite
	changed  []string // names of targets
}

// openAuthority takes a key file, or the .pub of a key in the agent.
func (inv *Inventory) openAuthority(ctx context.Context, path string) (*authority, error) {
	// The keyring is not asked: with a stored passphrase, anything that can run us could sign.
	noKeyring := func(context.Context, string) (string, bool, error) { return "", false, nil }
	ring := sshkey.NewRing(lane.Env{Secret: noKeyring, AskSecret: inv.AskSecret})
	choice, err := ring.Choose(ctx, targets.Target{IdentityFile: path})
	if err != nil {
		return nil, err
	}
	for _, key := range choice.Keys {
		if _, isCertificate := key.PublicKey().(*ssh.Certificate); isCertificate {
			continue
		}
		if len(inv.certificates().For(key.PublicKey())) > 0 {
			return nil, lockedAuthority()
		}
		return &authority{inv: inv, path: path, signer: key.Signer, signed: map[string][]byte{}}, nil
	}
	return nil, fault.New(report.KeyMissing, fault.OnClient("ssh-add -l"),
		"ssh-agent holds only a certificate of %s, and an authority must be a plain key", path)
}

func lockedAuthority() error {
	return fault.New(report.Usage, fault.Ours("authorize --help"),
		"the authority can't be a locked key, which could then sign itself a shell; "+
			"give -i the key to lock, and --by a person's own key")
}

// certify makes a target's certificates, and fills in its line.
func (by *authority) certify(l lock, result *Authorization) error {
	if bytes.Equal(l.key.Marshal(), by.signer.PublicKey().Marshal()) {
		return lockedAuthority()
	}
	checks := certify.Terms{
		Command: lane.LockedCommand(probes.All(), l.questions...),
		Tunnels: l.tunnels != "",
		Allowed: describeProbes(probes.All()),
	}
	for _, check := range l.target.Checks {
		checks.Allowed = append(checks.Allowed, "check "+check.Text)
	}
	checks.Allowed = append(checks.Allowed, declared.NewInventory(l.target.Checks, l.target.Manifest).Describe()...)
	for _, source := range l.target.Logs {
		checks.Allowed = append(checks.Allowed, "log "+source)
	}
	all := []certify.Terms{checks}
	for _, grant := range l.deploys {
		all = append(all, certify.Terms{
			App:     grant.App,
			Command: lane.LockedCommand(lane.DeployScripts(), grant),
			Allowed: append(describeProbes(lane.DeployScripts()), "deploy "+grant.Address),
		})
	}
	principals := ""
	for _, terms := range all {
		terms.Key = l.key
		terms.By = by.path
		if err := by.renew(l, terms, result); err != nil {
			return err
		}
		principals += "," + certify.Principal(l.key, terms.App)
	}
	options := `cert-authority,restrict,principals="` + principals[1:] + `"`
	if l.tunnels != "" {
		options += "," + l.tunnels + "," + noListening
	}
	result.Line = keyLine(options, by.signer.PublicKey())
	return nil
}

// renew signs a certificate, unless the one that is there has the same terms.
func (by *authority) renew(l lock, terms certify.Terms, result *Authorization) error {
	slot := certify.Slot{Folder: by.inv.certificates(), Target: l.target.Name, Key: l.key, App: terms.App}
	result.Certificates = append(result.Certificates, fault.Tilde(slot.Path()))
	// One that is damaged or foreign is replaced, and vouches for nothing.
	old, _ := slot.Read()
	if old != nil && !old.IsBy(by.signer.PublicKey()) {
		result.warnf("its last certificate was signed by %s; a host with that authority's line needs the new one",
			knownhosts.Describe(old.SignatureKey))
		old = nil
	}
	if old != nil && old.PermitsTunnels() && l.isJumpHost {
		terms.Tunnels = true // A renewal without --jump must not cut off the targets behind it.
	}
	if terms.Tunnels {
		terms.Allowed = append(terms.Allowed, "tunnels, where a host's line permits them")
	}
	if old != nil && old.Has(terms) {
		return nil
	}
	for _, text := range terms.Allowed {
		if old == nil || !old.Allows(text) {
			result.NewlyAllowed = append(result.NewlyAllowed, outcome.CleanLine(text))
		}
	}
	file, isSigned := by.signed[terms.Digest()]
	if !isSigned {
		var err error
		if file, err = certify.Sign(terms, by.signer); err != nil {
			return err
		}
		by.signed[terms.Digest()] = file
	}
	before, _ := os.ReadFile(slot.Path())
	by.rewrites = append(by.rewrites, Rewrite{path: slot.Path(), before: before, after: file})
	by.changed = append(by.changed, l.target.Name)
	return nil
}

func (by *authority) save() error {
	if len(by.rewrites) == 0 {
		return nil
	}
	params := "authority=" + ssh.FingerprintSHA256(by.signer.PublicKey())
	return by.inv.Reconfigure("authorize", params, slices.Compact(by.changed), func(*Snapshot) ([]Rewrite, error) {
		return by.rewrites, nil
	})
}

func describeProbes(allowed []probes.Probe) (texts []string) {
	for _, probe := range allowed {
		texts = append(texts, fmt.Sprintf("probe %s (sha256 %s)", probe.ID(), probe.SHA256()))
	}
	return texts
}
