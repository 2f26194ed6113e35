package inventory

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// maxPermitOpen is how many permitopen options sshd takes in one line.
const maxPermitOpen = 4096

// noListening goes with port-forwarding, which would also let a key listen on the server.
// Only root could bind this one port.
const noListening = `permitlisten="127.0.0.1:1"`

// AuthorizeOptions say how a key is locked, and what it may do besides the probes.
type AuthorizeOptions struct {
	// By is the path of the key that signs certificates. Without it, each line holds the hashes itself.
	By   string
	Jump bool // also permit tunnels to the targets behind each one
	// Deploy also permits the deploy scripts, for the apps of these grants.
	Deploy []lane.Grant
}

// An Authorization is a line of authorized_keys, and what its user should know.
type Authorization struct {
	Target string `json:"target"`
	Line   string `json:"authorized_keys_line"`
	// Key is the type and the fingerprint of the locked key, and where that came from.
	Key      string   `json:"key"`
	Warnings []string `json:"warnings,omitempty"`
	// SSHDConfig holds the lines that stop a key which may forward from making Unix sockets.
	SSHDConfig   []string `json:"sshd_config,omitempty"`
	Certificates []string `json:"certificates,omitempty"`
	// NewlyAllowed is what the certificates allow, and the ones before them did not.
	NewlyAllowed []string `json:"newly_allowed,omitempty"`
}

// A lock is a key, and what it may do on one target besides the catalogue's probes.
type lock struct {
	target     targets.Target
	key        ssh.PublicKey
	questions  []lane.Grant // for its declared checks, diff and logs
	deploys    []lane.Grant
	isJumpHost bool
	tunnels    string // the options of a line that permit them, or empty
}

// Authorize returns, for each SSH target, the line of authorized_keys with which the server itself lets
// a key run the catalogue's probes, and nothing else. It writes every certificate, or none.
func (inv *Inventory) Authorize(
	ctx context.Context, selection Selection, options AuthorizeOptions,
) ([]Authorization, error) {
	s := inv.Snapshot()
	defer s.Close()
	names, err := s.selectHosts("authorize", selection)
	if err != nil {
		return nil, err
	}
	locks := make([]lock, len(names))
	results := make([]Authorization, len(names))
	for i, name := range names {
		if locks[i], results[i], err = s.planLock(ctx, name, options); err != nil {
			return nil, err
		}
	}
	if options.Jump && len(locks) > 0 && !slices.ContainsFunc(locks, func(l lock) bool { return l.isJumpHost }) {
		return nil, fault.New(report.Usage, fault.Ours("list"),
			"no target has %s as its jump host, so there is no tunnel to permit; leave out --jump",
			excerpt.List(names, 3))
	}
	if options.By == "" {
		for i, l := range locks {
			results[i].Line = l.lineWithHashes()
		}
		return results, nil
	}
	by, err := inv.openAuthority(ctx, options.By)
	if err != nil {
		return nil, err
	}
	for i, l := range locks {
		if err := by.certify(l, &results[i]); err != nil {
			return nil, err
		}
	}
	return results, by.save()
}

// selectHosts leaves out the sandboxes, unless there is nothing else.
func (s *Snapshot) selectHosts(command string, selection Selection) ([]string, error) {
	names, err := s.Select(command, selection)
	hosts := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		target, err := s.Target(name)
		return err == nil && !backend.IsHost(target.Backend)
	})
	if len(hosts) == 0 {
		return names, err
	}
	return hosts, err
}

func (s *Snapshot) planLock(ctx context.Context, name string, options AuthorizeOptions) (lock, Authorization, error) {
	target, err := s.Named(name)
	if err == nil {
		target, err = s.WithProfiles(target)
	}
	if err != nil {
		return lock{}, Authorization{}, err
	}
	scanner, err := s.scanner(target)
	if err != nil {
		return lock{}, Authorization{}, err
	}
	key, origin, err := scanner.LoginKey(ctx, target)
	if err != nil {
		return lock{}, Authorization{}, err
	}
	behind, broken, err := s.behind(name)
	if err != nil {
		return lock{}, Authorization{}, err
	}
	l := lock{target: target, key: key, deploys: options.Deploy, isJumpHost: len(behind) > 0}
	result := Authorization{Target: name, Key: outcome.CleanLine(knownhosts.Describe(key) + ", from " + origin)}
	for _, questions := range []declared.Questions{
		declared.Ask(target.Checks), declared.NewInventory(target.Checks, target.Manifest).Questions(),
		declared.AskLogs(target.Logs),
	} {
		if questions.Input != "" {
			l.questions = append(l.questions, lane.ChecksGrant(questions.Input))
		}
	}
	if len(l.deploys) > 0 {
		result.warnf("whoever may deploy can run any code as %s", target.User)
	}
	switch {
	case !l.isJumpHost:
		// With no permitopen at all, port-forwarding would permit every tunnel.
	case !options.Jump:
		result.warnf("%s is the jump host of %s, and this line permits no tunnel; to permit them, add --jump",
			name, behind[0].Name)
	default:
		l.tunnels, err = permitTunnels(name, behind)
		result.warnf("no option of a key can stop it from making Unix sockets; only lines in sshd_config can")
		account, _, _ := strings.Cut(target.User, ":")
		result.SSHDConfig = []string{
			"Match User " + account, "    AllowTcpForwarding local", "    AllowStreamLocalForwarding no",
		}
		if len(broken) > 0 {
			unreadable := strings.Join(broken, ", ")
			result.warnf("the file of %s can't be read, so the line permits no tunnel to it", unreadable)
		}
	}
	return l, result, err
}

// lineWithHashes is for a server that takes no certificates.
func (l lock) lineWithHashes() string {
	allowed := probes.All()
	if len(l.deploys) > 0 {
		allowed = append(allowed, lane.DeployScripts()...)
	}
	options := `command="` + lane.LockedCommand(allowed, slices.Concat(l.questions, l.deploys)...) + `"`
	if l.tunnels != "" {
		options = l.tunnels + "," + options + "," + noListening
	}
	return keyLine("restrict,"+options, l.key)
}

func keyLine(options string, key ssh.PublicKey) string {
	return options + " " + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + " spark-remote"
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
	if len(permits) > maxPermitOpen {
		return "", fault.New(report.Usage, fault.Ours("list"),
			"%d addresses are behind %s, but sshd takes %d in a line; split them between two accounts",
			len(permits), name, maxPermitOpen)
	}
	return "port-forwarding," + strings.Join(permits, ","), nil
}
