package importer

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
)

// maxLineNotes is how many unusable lines are named one by one.
const maxLineNotes = 10

// readNamedKeys reads the file of --known-hosts.
func (s *Source) readNamedKeys() error {
	path, err := absolute(s.KnownHosts)
	if err != nil {
		return err
	}
	// Naming Spark's own file does not make its keys any more trusted.
	if s.Format == Spark && path == filepath.Join(filepath.Dir(s.Path), sparkKeys) {
		return nil
	}
	file, err := s.readKeys(path)
	s.keys = []*knownhosts.File{file}
	return err
}

// readKeys reads another tool's known_hosts. Unlike our own, it may hold lines that we can't use.
// Leaving out a pin only means less trust, so those are passed over. A revocation never is.
func (s *Source) readKeys(path string) (*knownhosts.File, error) {
	text, err := textfile.Load(path, maxKnownHosts)
	if err != nil {
		return nil, err
	}
	if file, err := knownhosts.Parse(path, []byte(text)); err == nil {
		return file, nil
	}
	lines := strings.Split(text, "\n")
	unusable := 0
	for i, line := range lines {
		if isUsable(line) || mayRevoke(line) {
			continue
		}
		lines[i] = usablePart(line)
		if lines[i] != "" {
			continue
		}
		unusable++
		if unusable <= maxLineNotes {
			s.notef("%s was passed over: it is damaged, or has a type of key or a name that is not supported",
				textfile.Place{Path: path, Line: i + 1})
		}
	}
	if unusable > maxLineNotes {
		s.notef("%d more lines of %s were passed over", unusable-maxLineNotes, fault.Tilde(path))
	}
	// What still fails here is a revocation.
	return knownhosts.Parse(path, []byte(strings.Join(lines, "\n")))
}

func (s *Source) notef(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

func isUsable(line string) bool {
	_, err := knownhosts.Parse("", []byte(line))
	return err == nil
}

// mayRevoke is also true for a marker that is mistyped or cut short, and for one in a joined line.
func mayRevoke(line string) bool {
	line = strings.ToLower(strings.TrimSpace(line))
	hasOtherMarker := strings.HasPrefix(line, "@") && !strings.HasPrefix(line, "@cert-authority")
	return hasOtherMarker || strings.Contains(line, "@revoked") || strings.HasPrefix(line, "revoked ")
}

// usablePart mends what ssh accepts and we don't: an RSA signature's name as the key's
// type, and a list in which only some names are valid. It is empty if that does not help.
func usablePart(line string) string {
	fields := strings.Fields(line)
	if len(fields) < 3 || strings.HasPrefix(fields[0], "@") {
		return ""
	}
	if strings.HasPrefix(fields[1], "rsa-sha2-") {
		fields[1] = ssh.KeyAlgoRSA
	}
	rest := " " + strings.Join(fields[1:], " ")
	names := slices.DeleteFunc(strings.Split(fields[0], ","), func(name string) bool {
		// Dropping an exception would widen the line.
		return !strings.HasPrefix(name, "!") && !isUsable(name+rest)
	})
	if mended := strings.Join(names, ",") + rest; len(names) > 0 && isUsable(mended) {
		return mended
	}
	return ""
}
