package deploy

import (
	"fmt"
	"strings"
)

// unit is the app's systemd user unit. A fixed shell line starts the program, because systemd
// takes no relative path for it, nor one that holds a quote.
func (a App) unit() string {
	var words []string
	for _, word := range a.argv() {
		words = append(words, unitWord(word))
	}
	environment := ""
	for _, variable := range a.variables() {
		// Only a command line has variables to expand.
		environment += "Environment=" + strings.ReplaceAll(unitWord(variable), "$$", "$") + "\n"
	}
	if a.EnvFile != "" {
		// systemd expands wildcards in this one path.
		literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(a.Path + "/" + a.EnvFile)
		environment += "EnvironmentFile=" + unitPath(literal) + "\n"
	}
	return fmt.Sprintf(`# %v
[Unit]
Description=%s, deployed by spark-remote

[Service]
WorkingDirectory=%s/current
%sExecStart=/bin/sh -c "exec \"$$@\"" sh %s
Restart=on-failure
RestartSec=2
TimeoutStopSec=10

[Install]
WantedBy=default.target
`, a.Grant(), a.Name, unitPath(a.Path), environment, strings.Join(words, " "))
}

func unitPath(path string) string {
	path = strings.ReplaceAll(path, "%", "%%")
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return "%h/" + rest
	}
	return path
}

// unitWord quotes one argument, so that systemd expands no specifier and no variable in it.
func unitWord(word string) string {
	var quoted strings.Builder
	for _, r := range word {
		switch {
		case r == '%' || r == '$':
			quoted.WriteString(string(r) + string(r))
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case r < ' ' || r == 0x7f:
			fmt.Fprintf(&quoted, `\x%02x`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}
