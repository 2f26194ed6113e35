package inventory

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// maxPermitOpen is how many permitopen options sshd takes in one line.
const maxPermitOpen = 4096

// AuthorizeOptions widen a line.
type AuthorizeOptions struct {
	Jump bool // also permit tunnels to the targets behind this one
	// Deploy also permits the deploy scripts, for the apps of these grants.
	Deploy []lane.Grant
}

// An Authorization is a line of authorized_keys, and what its user should know.
type Authorization struct {
	Line string `json:"authorized_keys_line"`
	// Key is the type and the fingerprint of the line's key, and where that came from.
	Key      string   `json:"key"`
	Warnings []string `json:"warnings,omitempty"`
}

// Authorize returns the line of authorized_keys with which the server itself
// lets a target's key run the catalogue's probes, and nothing else.
func (inv *Inventory) Authorize(ctx context.Context, name string, options AuthorizeOptions) (Authorization, error) {
	s := inv.Snapshot()
	defer s.Close()
	target, err := s.Named(name)
	if err != nil {
		return Authorization{}, err
	}
	if target, err = s.WithProfiles(target); err != nil {
		return Authorization{}, err
	}
	scanner, err := s.scanner(target)
	if err != nil {
		return Authorization{}, err
	}
	key, origin, err := scanner.LoginKey(ctx, target)
	if err != nil {
		return Authorization{}, err
	}
	behind, broken, err := s.behind(name)
	if err != nil {
		return Authorization{}, err
	}
	result := Authorization{Key: outcome.CleanLine(knownhosts.Describe(key) + ", from " + origin)}
	var grants []lane.Grant
	if questions := declared.Ask(target.Checks).Input; questions != "" {
		grants = append(grants, lane.ChecksGrant(questions))
	}
	allowed := probes.All()
	if len(options.Deploy) > 0 {
		allowed = append(allowed, lane.DeployScripts()...)
		grants = append(grants, options.Deploy...)
		result.warnf("whoever may deploy can run any code as %s", target.User)
	}
	restrictions := `command="` + lane.LockedCommand(allowed, grants...) + `"`
	switch {
	case options.Jump:
		tunnels, err := permitTunnels(name, behind)
		if err != nil {
			return Authorization{}, err
		}
		// port-forwarding would also let the key listen on the server. Only root could bind this one port.
		restrictions = tunnels + "," + restrictions + `,permitlisten="127.0.0.1:1"`
		result.warnf("no option of a key can stop it from making Unix sockets; set AllowTcpForwarding local "+
			"and AllowStreamLocalForwarding no in the sshd_config of %s", name)
		if len(broken) > 0 {
			unreadable := strings.Join(broken, ", ")
			result.warnf("the file of %s can't be read, so the line permits no tunnel to it", unreadable)
		}
	case len(behind) > 0:
		result.warnf("%s is the jump host of %s, and this line permits no tunnel; to permit them, add --jump",
			name, behind[0].Name)
	}
	publicKey := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	result.Line = "restrict," + restrictions + " " + publicKey + " spark-remote"
	return result, nil
}

func (a *Authorization) warnf(format string, args ...any) {
	a.Warnings = append(a.Warnings, outcome.CleanLine(fmt.Sprintf(format, args...)))
}

func permitTunnels(name string, behind []targets.Target) (string, error) {
	var permits []string
	for _, target := range behind {
		permits = append(permits, `permitopen="`+net.JoinHostPort(target.Host, strconv.Itoa(target.Port))+`"`)
	}
	slices.Sort(permits)
	permits = slices.Compact(permits)
	switch {
	case len(permits) == 0:
		// With no permitopen at all, port-forwarding would permit every tunnel.
		return "", fault.New(report.Usage, fault.Ours("authorize %s", name),
			"no target has %s as its jump host, so there is no tunnel to permit; leave out --jump", name)
	case len(permits) > maxPermitOpen:
		return "", fault.New(report.Usage, fault.Ours("list"),
			"%d addresses are behind %s, but sshd takes %d in a line; split them between two accounts",
			len(permits), name, maxPermitOpen)
	}
	return "port-forwarding," + strings.Join(permits, ","), nil
}
