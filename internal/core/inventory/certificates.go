package inventory

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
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
	// authorities and apps are what the home's certificates had before.
	authorities map[string]bool
	apps        map[string][]string
	// pending holds what is to be signed. Targets with the same terms share a certificate,
	// so a security key needs one touch for a uniform fleet.
	pending []*pendingCertificate
	byTerms map[string]*pendingCertificate
}

type pendingCertificate struct {
	terms certify.Terms
	slots []certify.Slot
}

// openAuthority takes a key file, or the .pub of a key in the agent.
func (inv *Inventory) openAuthority(ctx context.Context, path string) (*authority, error) {
	// The keyring is not asked: with a stored passphrase, anything that can run us could sign.
	noKeyring := func(context.Context, string) (string, bool, error) { return "", false, nil }
	ring := sshkey.NewRing(lane.Env{Secret: noKeyring, AskSecret: inv.AskSecret})
	choice, err := ring.Choose(ctx, targets.Target{IdentityFile: path})
	if fault.Is(err, report.KeyMissing) {
		return nil, missingAuthority(path, err)
	} else if err != nil {
		return nil, err
	}
	for _, key := range choice.Keys {
		if _, isCertificate := key.PublicKey().(*ssh.Certificate); isCertificate {
			continue
		}
		if len(inv.certificates().For(key.PublicKey())) > 0 {
			return nil, lockedAuthority()
		}
		return &authority{
			inv: inv, path: path, signer: key.Signer, byTerms: map[string]*pendingCertificate{},
			authorities: inv.certificates().Authorities(), apps: inv.certificates().Apps(),
		}, nil
	}
	return nil, fault.New(report.KeyMissing, fault.OnClient("ssh-add -l"),
		"ssh-agent holds only a certificate of %s, and an authority must be a plain key", path)
}

// missingAuthority replaces the advice for a login's key. No host would trust an authority that is made anew.
func missingAuthority(path string, cause error) error {
	file, _ := textfile.ExpandHome(path)
	if _, err := os.Stat(file); err != nil {
		return fault.New(report.KeyMissing, fault.InspectFile(file, err),
			"the authority %s does not exist; give --by a person's own key, on that person's machine", path)
	}
	missing := fault.From(cause)
	missing.Message = "no ssh-agent holds the private half of the authority " + path +
		"; add it there, or give --by a private key's file"
	return missing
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
	if by.authorities[ssh.FingerprintSHA256(l.key)] {
		return fault.New(report.Usage, fault.Ours("authorize --help"),
			"the key to lock on %s is the authority of other certificates, so it could sign itself a shell; "+
				"give -i a key of its own", l.target.Name)
	}
	checks := certify.Terms{
		Command: lane.LockedCommand(probes.All(), l.questions...),
		Tunnels: l.tunnels != "",
		Allowed: describeProbes(probes.All()),
	}
	for _, check := range l.target.Checks {
		checks.Allowed = append(checks.Allowed, describeCheck(check))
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
			Allowed: append(describeProbes(lane.DeployScripts()), "deploy "+grant.App+" at "+grant.Path),
		})
	}
	var principals []string
	for _, terms := range all {
		terms.Key = l.key
		terms.By = by.path
		by.renew(l, terms, result)
		principals = append(principals, by.slot(l, terms.App).Principal())
	}
	for _, app := range by.apps[by.slot(l, "").Path()] {
		if !slices.ContainsFunc(l.deploys, func(grant lane.Grant) bool { return grant.App == app }) {
			result.warnf("the certificate for deploys of %s was not renewed, and this line does not admit it; "+
				"to keep them, add --deploy %[1]s", app)
		}
	}
	options := `cert-authority,restrict,principals="` + strings.Join(principals, ",") + `"`
	if l.tunnels != "" {
		options += "," + l.tunnels + "," + noListening
	}
	result.Line = keyLine(options, by.signer.PublicKey())
	return nil
}

func (by *authority) slot(l lock, app string) certify.Slot {
	return certify.Slot{Folder: by.inv.certificates(), Target: l.target.Name, Key: l.key, App: app}
}

// renew plans a certificate, unless the one that is there has the same terms.
func (by *authority) renew(l lock, terms certify.Terms, result *Authorization) {
	slot := by.slot(l, terms.App)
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
		return
	}
	for _, text := range terms.Allowed {
		if old == nil || !old.Allows(text) {
			result.NewlyAllowed = append(result.NewlyAllowed, outcome.CleanLine(text))
		}
	}
	shared := by.byTerms[terms.Digest()]
	// sshd takes the first line that fits. Two jump hosts may be one account, whose lines permit other tunnels.
	if shared == nil || len(shared.slots) == certify.MaxTargets || terms.Tunnels {
		shared = &pendingCertificate{terms: terms}
		by.byTerms[terms.Digest()] = shared
		by.pending = append(by.pending, shared)
	}
	shared.slots = append(shared.slots, slot)
}

// save signs what is pending, and writes all of it or none.
func (by *authority) save() error {
	var rewrites []Rewrite
	var changed []string
	for _, pending := range by.pending {
		var names []string
		for _, slot := range pending.slots {
			names = append(names, slot.Target)
		}
		file, err := certify.Sign(pending.terms, names, by.signer)
		if err != nil {
			return err
		}
		for _, slot := range pending.slots {
			before, _ := os.ReadFile(slot.Path())
			rewrites = append(rewrites, Rewrite{path: slot.Path(), before: before, after: file})
		}
		changed = append(changed, names...)
	}
	if len(rewrites) == 0 {
		return nil
	}
	slices.Sort(changed)
	params := "authority=" + ssh.FingerprintSHA256(by.signer.PublicKey())
	return by.inv.Reconfigure("authorize", params, slices.Compact(changed), func(*Snapshot) ([]Rewrite, error) {
		return rewrites, nil
	})
}

// describeCheck says so if redaction or the limit on a line will hide a part of the check from its reviewer.
func describeCheck(check declared.Check) string {
	text := "check " + check.Text
	if outcome.CleanLine(text) == text {
		return text
	}
	return fmt.Sprintf("check %s, shown only in part, so read it in its file: %s", check.ID, check.Text)
}

func describeProbes(allowed []probes.Probe) (texts []string) {
	for _, probe := range allowed {
		texts = append(texts, fmt.Sprintf("probe %s (sha256 %s)", probe.ID(), probe.SHA256()))
	}
	return texts
}
