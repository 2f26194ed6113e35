// Package importer turns other tools' lists of hosts into targets and pins.
//
// Read parses a source, and Source.Plan decides what would be added to a home.
// Neither writes, connects, or runs anything. The inventory applies a Plan.
package importer

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/importer/sshconfig"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// The formats.
const (
	SSHConfig = "ssh-config"
	Ansible   = "ansible"
	Spark     = "spark"
)

const (
	maxTargets    = 10_000
	maxJumps      = 8
	maxKnownHosts = 64 << 20
)

// A Request names another tool's list of hosts, and says what to take from it.
type Request struct {
	Format     string
	Path       string // empty for that tool's usual file
	KnownHosts string // empty for no pins
	// ProxyCommands also copies the proxy commands that are not simply a jump.
	ProxyCommands bool
	// Sync updates the targets that this source made. Prune also removes those that it no longer has.
	Sync, Prune bool
	DryRun      bool
}

// A Source is what was read from another tool's files.
type Source struct {
	// Request has the absolute Path of the file or folder that was read.
	Request

	root  string // where a relative path starts, if not beside the file that holds it
	hosts []*host
	notes []string
	// revoked holds the keys of each RevokedHostKeys file, by its path.
	revoked map[string][]ssh.PublicKey
	// unread says what could not be read, if that may hold any host or change any login.
	unread string
	// unlisted is set for one host that was given by its address. No later import follows it.
	unlisted bool
	// keys are the files of pins, such as that of --known-hosts. sparkKeys is Spark's own, whose
	// keys count only where the target's recorded fingerprint matches.
	keys      []*knownhosts.File
	sparkKeys *knownhosts.File
	// readBy, if it is not nil, limits each of the files to the hosts for which ssh reads it.
	readBy  map[*knownhosts.File][]*host
	surveys []survey
}

// A host is one entry of a source, before it is known to make a valid target.
type host struct {
	name  string // as the source has it
	place textfile.Place

	address, user, port       string
	workspace, connectTimeout string
	groups                    []string
	jump                      *host
	proxyCommand              []string

	identityFiles                  []string
	certificateFile, identityAgent string

	keyAlias    string // what the known_hosts file calls it, if not by its address
	fingerprint string // of the key that Spark trusts

	knownHostsFiles []string          // that ssh reads for it
	settings        []targets.Setting // that the user adds

	// unread names, by the key of a target, a file that could not be read and that may give that key another value.
	unread           map[string]string
	hasUncopiedProxy bool   // its command needs --proxy-commands
	skip             string // why it can't become a target
	warnings         []string
}

func (h *host) portNumber() int {
	port, _ := strconv.Atoi(h.port)
	return port
}

func (h *host) login() string {
	return login(targets.Target{User: h.user, Host: h.address, Port: h.portNumber()})
}

func (h *host) skipf(format string, args ...any) {
	h.skip = cmp.Or(h.skip, fmt.Sprintf(format, args...))
}

func (h *host) warnf(format string, args ...any) {
	h.warnings = append(h.warnings, fmt.Sprintf(format, args...))
}

func newSource(request Request) *Source {
	return &Source{Request: request, revoked: map[string][]ssh.PublicKey{}}
}

// Read reads a source. Its error is a *report.Error.
func Read(request Request) (*Source, error) {
	source := newSource(request)
	var err error
	if request.Path != "" {
		if source.Path, err = absolute(request.Path); err != nil {
			return nil, err
		}
	}
	switch request.Format {
	case SSHConfig:
		err = source.readSSHConfig(thisMachine())
	case Ansible:
		err = source.readAnsible(thisMachine())
	case Spark:
		err = source.readSpark(thisMachine())
	default:
		err = fault.New(report.Usage, fault.Ours("import --help"),
			"%q is not a format to import; choose %s, %s, %s or goss", request.Format, SSHConfig, Ansible, Spark)
	}
	switch {
	case err != nil:
		return nil, err
	case len(source.hosts) == 0:
		empty := fault.From(textfile.Place{Path: source.Path}.Errorf(
			"it names no host, so there is nothing to import; a wildcard is not a name"))
		empty.Details = source.notes[:min(len(source.notes), 10)]
		return nil, empty
	case len(source.hosts) > maxTargets:
		return nil, tooMany(source.Path)
	case request.KnownHosts != "":
		return source, source.readNamedKeys()
	}
	return source, nil
}

func tooMany(path string) error {
	return textfile.Place{Path: path}.Errorf("it names more hosts than the limit of %d targets", maxTargets)
}

func absolute(path string) (string, error) {
	full, err := textfile.ExpandHome(path)
	if err == nil {
		full, err = filepath.Abs(full)
	}
	if err != nil {
		return "", textfile.Unreadable(path, err)
	}
	return full, nil
}

func thisMachine() sshconfig.Local {
	local := sshconfig.Local{UID: strconv.Itoa(os.Getuid()), LookupEnv: os.LookupEnv}
	local.Home, _ = os.UserHomeDir()
	local.Hostname, _ = os.Hostname()
	if current, err := user.Current(); err == nil {
		local.User = current.Username
	}
	return local
}

// inHome is a tool's usual file. Without a home folder it must not fall to the working directory.
func inHome(local sshconfig.Local, path string) string {
	return filepath.Join(cmp.Or(local.Home, "/"), filepath.FromSlash(path))
}

// locate makes a path absolute, or relative to ~. The other tools start a relative path from the
// working directory. We take the project's root, or else the folder of the file that lists the host.
func (s *Source) locate(h *host, path string) string {
	if strings.HasPrefix(path, "~") || filepath.IsAbs(path) {
		return fault.Tilde(path)
	}
	workingDir, _ := os.Getwd()
	starts := []string{filepath.Dir(h.place.Path)}
	if s.root != "" {
		starts = []string{s.root, workingDir, starts[0]}
	}
	at := slices.IndexFunc(starts, func(dir string) bool { return exists(filepath.Join(dir, path)) })
	found := fault.Tilde(filepath.Join(starts[max(at, 0)], path))
	if s.root == "" || at > 0 {
		h.warnf("the path %s is relative, and was taken to mean %s", path, found)
	}
	return found
}

func exists(path string) bool {
	full, _ := textfile.ExpandHome(path)
	_, err := os.Stat(full)
	return err == nil
}

// isFile is true of a path that can't be examined, so that reading it names the cause.
func isFile(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return !os.IsNotExist(err)
	}
	return info.Mode().IsRegular()
}

// useKeys adds key files to a host, in order. Those that exist on this machine come first.
func (s *Source) useKeys(h *host, paths ...string) {
	var missing []string
	for _, path := range paths {
		path = s.locate(h, path)
		switch {
		case slices.Contains(h.identityFiles, path):
		case exists(path):
			h.identityFiles = append(h.identityFiles, path)
		case exists(path + ".pub"):
			// ssh then asks the agent for that key.
			h.identityFiles = append(h.identityFiles, path+".pub")
		default:
			missing = append(missing, path)
		}
	}
	if len(missing) > 0 && len(h.identityFiles) == 0 {
		h.warnf("its key file %s does not exist on this machine", missing[0])
	}
	h.identityFiles = append(h.identityFiles, missing...)
}
