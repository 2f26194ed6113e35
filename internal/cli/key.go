package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/plainenv"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/report"
)

// keyFlags are -i and --identity-env. A nil field was not given.
type keyFlags struct {
	path, variable *string
	fromVariable   lane.GivenKey // once it has been read, and the variable unset
}

func (k *keyFlags) addTo(command *cobra.Command) {
	command.Flags().VarP(optional{&k.path}, "identity", "i", "log in to every hop with the private key in this `file`")
	k.addVariableTo(command)
}

func (k *keyFlags) addVariableTo(command *cobra.Command) {
	command.Flags().Var(optional{&k.variable}, "identity-env",
		"log in to every hop with the private key that this `variable` holds")
}

// read never repeats a flag's value in an error, because a user may have put the key itself there.
func (k *keyFlags) read() (lane.GivenKey, error) {
	switch {
	case k.path != nil && k.variable != nil:
		return lane.GivenKey{}, errors.New("give -i or --identity-env, not both")
	case k.path != nil:
		return keyAtPath(*k.path)
	case k.variable != nil && k.fromVariable.Variable == "":
		var err error
		k.fromVariable, err = keyInVariable(*k.variable)
		return k.fromVariable, err
	}
	return k.fromVariable, nil
}

func keyAtPath(path string) (lane.GivenKey, error) {
	if !isKeyPath(path) {
		return lane.GivenKey{}, errors.New(
			"-i takes a key file's path; for a key in a variable, give the variable's name to --identity-env")
	}
	return lane.GivenKey{Path: localPath(path)}, nil
}

// isKeyPath is false for the text of a key, which no message may repeat.
func isKeyPath(text string) bool {
	return text != "" && !strings.Contains(text, "PRIVATE KEY") && !strings.Contains(text, "\n")
}

func keyInVariable(name string) (lane.GivenKey, error) {
	if !plainenv.IsName(name) {
		return lane.GivenKey{}, errors.New("--identity-env takes the name of a variable, without a $")
	}
	text := os.Getenv(name)
	if strings.TrimSpace(text) == "" {
		return lane.GivenKey{}, fault.New(report.KeyMissing, fault.OnClient("printenv %s | wc -l", name),
			"the variable %s is empty or not exported; in CI, the secret that fills it may be unset", name)
	}
	// No child may inherit the key, whether a proxy command, a keyring's helper or a sandbox.
	return lane.GivenKey{Variable: name, Text: []byte(text)}, os.Unsetenv(name)
}

// localPath makes a path mean the same from any folder, and for a colleague too.
func localPath(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil || strings.HasPrefix(path, "~/") {
		return path
	}
	return fault.Tilde(absolute)
}

// optional is a string flag that tells an empty value from none.
type optional struct{ value **string }

func (o optional) Set(text string) error {
	*o.value = &text
	return nil
}

func (optional) String() string { return "" }
func (optional) Type() string   { return "string" }
