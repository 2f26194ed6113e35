package bundle

import (
	"net/url"
	"strings"

	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/targets"

	"github.com/pelletier/go-toml/v2"

	"github.com/spark-remote/spark-remote/internal/base/proxycommand"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

// A definition is a TOML file of the home. Parsing drops its comments, which may say anything.
type definition struct {
	folder, name string
	data         []byte
	// names are the keys that lead to other files, or that name a host or a user.
	names struct {
		Host, User string
		Jump       string
		Use        []string
		Check      []struct {
			HTTP, TLS, Connect, DNS, User, Group, Owner, Home, Host string
			ServerName                                              string `toml:"server_name"`
		}
	}
}

// readDefinitions returns the files of the targets, their jump hosts and their profiles.
func readDefinitions(home state.Home, names []string) []definition {
	var all []definition
	seen := map[string]bool{}
	var read func(folder, name string)
	read = func(folder, name string) {
		if seen[folder+"/"+name] || targets.CheckName(name) != nil {
			return
		}
		seen[folder+"/"+name] = true
		d := definition{folder: folder, name: name}
		raw, _ := textfile.Read(home.Path(folder, name+".toml"), tomlfile.MaxSize)
		d.data, _ = textfile.Clean(raw)
		// If the file is broken, the doctor's report says why.
		if raw == nil || toml.Unmarshal(d.data, &d.names) != nil {
			return
		}
		all = append(all, d)
		read("targets", d.names.Jump)
		for _, profile := range d.names.Use {
			read("profiles", profile)
		}
	}
	for _, name := range names {
		read("targets", name)
	}
	return all
}

func (d definition) teach(names *disguise) {
	// A target with a mistake is not in the inventory.
	names.learn("host", d.names.Host)
	names.learn("user", d.names.User)
	for _, check := range d.names.Check {
		names.learn("host", check.DNS, check.ServerName, check.Host)
		names.learn("folder", strings.TrimSuffix(check.Home, "/"))
		for _, address := range []string{check.HTTP, "//" + check.TLS, "//" + check.Connect} {
			if parsed, err := url.Parse(address); err == nil {
				names.learn("host", parsed.Hostname())
			}
		}
		names.learn("user", check.User, check.Group)
		names.learn("user", strings.Split(check.Owner, ":")...)
	}
}

// text writes the file again, with each of its texts cleaned.
func (d definition) text(clean func(string) string) []byte {
	var tree map[string]any // any TOML at all, since the file may hold keys that we don't know
	toml.Unmarshal(d.data, &tree)
	text, _ := toml.Marshal(cleanTree(tree, clean))
	return []byte(redact.String(string(text)))
}

func cleanTree(node any, clean func(string) string) any {
	switch typed := node.(type) {
	case string:
		return clean(typed)
	case []any:
		// A secret is told by the flag before it, as in ["--token", "…"].
		before := ""
		for i, item := range typed {
			word, _ := item.(string)
			if pair := before + " " + word; strings.HasPrefix(before, "-") && redact.String(pair) != pair {
				item = "[REDACTED]"
			}
			typed[i] = cleanTree(item, clean)
			before = word
		}
	case map[string]any:
		for key, value := range typed {
			// A misspelt key holds the same command.
			if name := strings.ToLower(key); strings.Contains(name, "proxy") || strings.Contains(name, "command") {
				value = withoutArguments(value)
			}
			typed[key] = cleanTree(value, clean)
		}
	}
	return node
}

// withoutArguments keeps only a command's program, since any argument may be a password.
func withoutArguments(command any) any {
	words, _ := command.([]any)
	if len(words) == 0 {
		return proxycommand.Hidden
	}
	for i, word := range words {
		if text, _ := word.(string); i > 0 || strings.ContainsAny(text, " \t=") {
			words[i] = proxycommand.Hidden
		}
	}
	return words
}
