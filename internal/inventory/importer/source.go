// Package importer turns other tools' lists of hosts into targets and pins.
//
// Read parses a source, and Source.Plan decides what would be added to a home.
// Neither writes, connects, or runs anything: the engine applies a Plan.
package importer

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/hostkeys"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/inventory/sshconfig"
	"github.com/spark-remote/spark-remote/internal/text/textfile"
	"github.com/spark-remote/spark-remote/report"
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

// A Source is what was read from another tool's files.
type Source struct {
	// Path is the file or folder that was read.
	Path string

	hosts []*host
	notes []string
	// keys is the file that --known-hosts names. sparkKeys is Spark's own, whose
	// keys count only where the target's recorded fingerprint matches.
	keys, sparkKeys *hostkeys.File
}

// A host is one entry of a source, before it is known to make a valid target.
type host struct {
	name  string // as the source has it
	place textfile.Place

	address, user, port     string
	identityFile, workspace string
	groups                  []string
	jump                    *host

	keyAlias    string // what the known_hosts file calls it, if not by its address
	fingerprint string // of the key that Spark trusts

	skip     string // why it can't become a target
	warnings []string
}

func (h *host) skipf(format string, args ...any) {
	h.skip = cmp.Or(h.skip, fmt.Sprintf(format, args...))
}

func (h *host) warnf(format string, args ...any) {
	h.warnings = append(h.warnings, fmt.Sprintf(format, args...))
}

// Read reads a source. An empty path means the tool's usual place, and an empty
// knownHosts that no pins are wanted. Its error is a *report.Error.
func Read(format, path, knownHosts string) (*Source, error) {
	source := &Source{}
	var err error
	if path != "" {
		if source.Path, err = absolute(path); err != nil {
			return nil, err
		}
	}
	switch format {
	case SSHConfig:
		err = source.readSSHConfig(thisMachine())
	case Ansible:
		err = source.readAnsible(thisMachine())
	case Spark:
		err = source.readSpark(thisMachine())
	default:
		err = fault.New(report.Usage, fault.Ours("import --help"), "%q is not a format to import; choose %s, %s or %s", format, SSHConfig, Ansible, Spark)
	}
	switch {
	case err != nil:
		return nil, err
	case len(source.hosts) == 0:
		empty := fault.From(textfile.Place{Path: source.Path}.Errorf("it names no host, so there is nothing to import; a wildcard is not a name"))
		empty.Details = source.notes[:min(len(source.notes), 10)]
		return nil, empty
	case len(source.hosts) > maxTargets:
		return nil, tooMany(source.Path)
	case knownHosts != "":
		if knownHosts, err = absolute(knownHosts); err == nil {
			source.keys, err = readKeys(knownHosts)
		}
		// Naming Spark's own file does not make its keys any more trusted.
		if format == Spark && knownHosts == filepath.Join(filepath.Dir(source.Path), sparkKeys) {
			source.keys = nil
		}
	}
	if err != nil {
		return nil, err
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

func readKeys(path string) (*hostkeys.File, error) {
	data, err := textfile.Read(path, maxKnownHosts)
	if err != nil {
		return nil, textfile.Unreadable(path, err)
	}
	return hostkeys.Parse(path, data)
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

// useKey takes the first of the key files that exists, since a target has one.
func (h *host) useKey(paths ...string) {
	if len(paths) == 0 {
		return
	}
	exists := false
	for _, path := range paths {
		// The other tools start from the working directory, which a target never does.
		relative := !strings.HasPrefix(path, "~") && !filepath.IsAbs(path)
		if relative {
			path = filepath.Join(filepath.Dir(h.place.Path), path)
		}
		full, _ := textfile.ExpandHome(path)
		_, err := os.Stat(full)
		if exists = err == nil; exists || h.identityFile == "" {
			h.identityFile = fault.Tilde(path)
		}
		if exists {
			if relative {
				h.warnf("its key's path is relative, and was taken to mean %s", h.identityFile)
			}
			break
		}
	}
	if !exists {
		h.warnf("its key file %s does not exist on this machine", h.identityFile)
	} else if len(paths) > 1 {
		h.warnf("of its %d key files, %s was taken: the first that exists", len(paths), h.identityFile)
	}
}
