package targets

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/expect"
	"github.com/spark-remote/spark-remote/report"
)

const version = 1

// Parse reads the contents of the file at path, which is NAME.toml. Its error
// is a *report.Error that names the file, the line and the cause.
func Parse(path string, data []byte) (Target, error) {
	name := strings.TrimSuffix(filepath.Base(path), ".toml")
	if err := CheckName(name); err != nil {
		renamed := filepath.Join(filepath.Dir(path), "renamed.toml")
		rename := fault.OnClient("mv -i %s %s", fault.Tilde(path), fault.Tilde(renamed))
		return Target{}, fault.New(report.ConfigInvalid, rename, "%s: %v; rename the file", fault.Tilde(path), err)
	}
	return parse(name, path, data)
}

func parse(name, path string, data []byte) (Target, error) {
	var document struct {
		Target
		expect.Declarations
	}
	file, err := tomlfile.Decode(path, data, version, &document)
	if err != nil {
		return Target{}, err
	}
	target := document.Target
	target.Name = name
	target.fillDefaults(file.Has)
	if err := target.validate(file); err != nil {
		return Target{}, err
	}
	if target.Checks, target.Waivers, err = expect.ReadDeclarations(file, ""); err != nil {
		return Target{}, err
	}
	if check, why := expect.Unanswerable(target.Backend, target.Checks); why != "" {
		return Target{}, file.ErrorAt(check.Origin.Line, "%s", why)
	}
	return target, nil
}

// A Setting is a dotted key and its value as typed on a command line. A list is
// split at commas, unless it is written in brackets as in TOML. An empty value restores
// the default. A key that ends in + adds to a list, and one that ends in - takes from it.
type Setting struct {
	Key, Value string
}

// Edit applies settings to the contents of the file at path, keeping its
// comments; nil contents start a new file. It writes nothing.
func Edit(path string, data []byte, settings ...Setting) ([]byte, Target, error) {
	name := strings.TrimSuffix(filepath.Base(path), ".toml")
	if err := CheckName(name); err != nil {
		return nil, Target{}, err
	}
	edited, next := data, fault.Ours("show %s", name)
	if data == nil {
		edited, next = []byte("version = 1\nbackend = \"ssh\"\n"), fault.Ours("add --help")
	} else if _, err := Parse(path, data); errors.Is(err, fault.ErrNewer) {
		return nil, Target{}, err
	}
	var target Target
	var err error
	for _, setting := range settings {
		if edited, err = tomlfile.Set[Target](edited, setting.Key, setting.Value); err != nil {
			break
		}
	}
	if err == nil {
		if target, err = parse(name, "", edited); err == nil {
			return edited, target, nil
		}
	}
	// Settings may repair a broken file. If they did not, its own fault comes first.
	if data != nil {
		if _, broken := Parse(path, data); broken != nil {
			return nil, Target{}, broken
		}
	}
	return nil, Target{}, fault.New(report.Usage, next, "%s: %v", name, err)
}
