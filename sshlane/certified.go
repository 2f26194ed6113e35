package sshlane

import (
	"cmp"
	"context"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/certify"
	"github.com/spark-remote/spark-remote/internal/core/lane/sshkey"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// chooseKeys returns the keys to offer. A certificate from authorize comes before its plain key.
// For the deploys of an app, only certificates for that app are offered.
func (l *sshLane) chooseKeys(ctx context.Context, target targets.Target, app string) (sshkey.Choice, error) {
	choice, err := l.ring.Choose(ctx, target)
	if err != nil {
		return choice, err
	}
	plain := choice.Keys
	choice.Keys = nil
	for _, key := range plain {
		slot := certify.Slot{Folder: l.env.Certificates, Target: target.Name, Key: key.PublicKey(), App: app}
		certificate, err := slot.Read()
		choice.Lapsed = cmp.Or(err, choice.Lapsed)
		if certificate != nil {
			signer, err := ssh.NewCertSigner(certificate.Certificate, key.Signer)
			if err != nil {
				return choice, err
			}
			origin := key.Origin + ", locked by its certificate"
			choice.Keys = append(choice.Keys, sshkey.Key{Signer: signer, Origin: origin, Locked: certificate})
		}
		if app == "" {
			choice.Keys = append(choice.Keys, key)
		}
	}
	return choice, nil
}

// explainLockedRejection is nil unless one of the keys is locked by certificates. The usual advice
// is to install the plain key, and that would give a locked key a shell.
func (a *attempt) explainLockedRejection() *report.Error {
	for _, key := range a.choice.Keys {
		if key.Locked != nil {
			return fault.New(report.AuthRejected, key.Locked.Renew(false),
				"the server rejected the key's certificate as a login of %s. It does not say why: "+
					"authorized_keys lacks the line that authorize prints for this target, the user name is wrong, "+
					"or the certificate is foreign to that line, since it is signed by %s. Dropbear takes none",
				a.target.User, knownhosts.Describe(key.Locked.SignatureKey))
		}
	}
	for _, key := range a.choice.Keys {
		if len(a.env.Certificates.For(key.PublicKey())) > 0 {
			slot := certify.Slot{Folder: a.env.Certificates, Target: a.target.Name, Key: key.PublicKey()}
			return fault.New(report.AuthRejected, slot.Renew(false),
				"the server rejected the login of %s, and the key has certificates only for other targets",
				a.target.User)
		}
	}
	return nil
}

func (c *conn) Outdated() error {
	if c.locked == nil {
		return nil
	}
	return fault.New(report.ChecksNotAuthorized, c.locked.Renew(false),
		"the key's certificate is outdated: it is for other checks or another release, so the host answered nothing. "+
			"Run authorize again where the authority is, for all targets at once if you like. No host needs a change")
}

func (c *conn) ForGrant(ctx context.Context, grant lane.Grant) (lane.Conn, error) {
	if c.locked == nil || grant.App == "" {
		return c, nil
	}
	c.deploying.Lock()
	defer c.deploying.Unlock()
	if opened := c.deployers[grant.App]; opened != nil {
		return opened, nil
	}
	slot := c.locked.Slot
	slot.App = grant.App
	if certificate, err := slot.Read(); certificate == nil {
		return nil, cmp.Or(err, error(fault.New(report.PolicyDenied, slot.Renew(false),
			"the key is locked, and has no certificate for deploys of %s", grant.App)))
	}
	opened, err := c.loginFor(ctx, grant.App)
	if fault.Is(err, report.AuthRejected) {
		return nil, fault.New(report.PolicyDenied, slot.Renew(false),
			"the key is locked, and the host's line does not allow deploys of %s; "+
				"replace it with the line that authorize prints", grant.App)
	} else if err != nil {
		return nil, err
	}
	// A name may have several pins. The doctor was of one machine only.
	if opened.identity.HostKey != c.identity.HostKey {
		opened.wire.Close()
		return nil, fault.New(report.DoctorStale, fault.Ours("doctor %s", c.target.Name),
			"the login for the deploy came to another machine than the one before it")
	}
	c.deployers[grant.App] = opened
	return opened, nil
}
