// Package plainenv checks a file's table of variables that are no secret.
package plainenv

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/names"
	"github.com/spark-remote/spark-remote/internal/base/secretname"
	"github.com/spark-remote/spark-remote/redact"
)

const maxName = 128

// IsName reports whether a text can name a variable.
func IsName(text string) bool { return names.IsWord(text, maxName, "_") && text[0] > '9' }

// Problem ends a sentence about the table, or is empty. It never shows a value.
// forSecrets says where a secret belongs.
func Problem(variables map[string]string, forSecrets string) string {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch value := variables[name]; {
		case !IsName(name):
			return fmt.Sprintf("has the name %q, but a name is letters, digits and _, with no digit first, "+
				"and at most %d of them", name, maxName)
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
