package sandbox

import (
	"slices"
	"strings"
)

// A Label says whose a sandbox is, so that cleanup touches no other.
type Label struct {
	Owner, Target, RunID string
}

const (
	labelPrefix = "spark-remote-sandbox/"
	// supervisorName is its $0, with which the shell starts a message.
	supervisorName = "spark-remote"
)

func (l Label) String() string { return labelPrefix + l.Owner + "/" + l.Target + "/" + l.RunID }

// FindLabel returns the label in the arguments of a process that runs the
// supervisor, or starts it. One that merely mentions a label has none.
func FindLabel(argv []string) (Label, bool) {
	at := slices.Index(argv, supervisorName)
	if at < 3 || argv[at-3] != "/bin/sh" || argv[at-2] != "-c" {
		return Label{}, false
	}
	for _, word := range argv[at:] {
		rest, ours := strings.CutPrefix(word, labelPrefix)
		if parts := strings.Split(rest, "/"); ours && len(parts) == 3 {
			return Label{parts[0], parts[1], parts[2]}, true
		}
	}
	return Label{}, false
}

// Carrying wraps a command line so that FindLabel finds the label in it.
func (l Label) Carrying(argv ...string) []string {
	return append([]string{"/bin/sh", "-c", `shift; exec "$@"`, supervisorName, l.String()}, argv...)
}
