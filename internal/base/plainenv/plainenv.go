// Package plainenv checks a file's table of variables that are no secret.
package plainenv

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/secretname"
	"github.com/spark-remote/spark-remote/redact"
)

// Problem ends a sentence about the table, or is empty. It never shows a value.
// forSecrets says where a secret belongs.
func Problem(variables map[string]string, forSecrets string) string {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch value := variables[name]; {
		case !regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`).MatchString(name):
			return fmt.Sprintf("has the name %q, but a name is letters, digits and _, with no digit first", name)
		case LooksSecret(name, value):
			return "sets " + name + ", which seems to be a secret; " + forSecrets
		case strings.ContainsRune(value, 0):
			return "holds a NUL character in " + name
		}
	}
	return ""
}

// LooksSecret judges a variable by its name and by its value.
func LooksSecret(name, value string) bool {
	return secretname.Matches(name) || strings.Contains(redact.String(value), "[REDACTED]")
}
