package ansible

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/report"
)

const vaultHeader = "$ANSIBLE_VAULT"

// Load reads an inventory as Ansible would in its project: with ansible.cfg, and with the group_vars and
// host_vars beside the inventory and in the project's root. path is absolute, and is an inventory
// file, a folder of them, or a project's root. If it is empty, the configuration names the
// inventory. Its error is a *report.Error.
func Load(path string) (*Inventory, error) {
	p, err := findProject(path)
	if err != nil {
		return nil, err
	}
	paths := []string{cmp.Or(path, DefaultPath)}
	if len(p.inventories) > 0 && (path == "" || path == p.config || path == filepath.Dir(p.config)) {
		paths = p.inventories
	}
	inv := &Inventory{
		Path: paths[0], Root: p.root, Notes: p.notes,
		project: p, hosts: map[string]*Host{}, groups: map[string]*group{},
	}
	for _, name := range []string{"all", "ungrouped"} {
		inv.group(name, textfile.Place{Path: inv.Path}).declared = true
	}
	var folders []string
	for _, path := range paths {
		if err := inv.walk(path, 0, isInventoryName, inv.readFile); err != nil {
			return nil, err
		}
		folders = append(folders, folderOf(path))
	}
	if err := inv.complete(); err != nil {
		return nil, err
	}
	if !slices.Contains(folders, p.playbookDir) {
		folders = append(folders, p.playbookDir)
	}
	for layer, dir := range folders {
		if err := inv.readVariableFolders(dir, layer); err != nil {
			return nil, err
		}
	}
	inv.layers = len(folders)
	return inv, nil
}

func (inv *Inventory) readVariableFolders(dir string, layer int) error {
	err := inv.readBeside(filepath.Join(dir, "group_vars"), func(name string) variables {
		if g := inv.groups[name]; g != nil {
			return g.layer(layer)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return inv.readBeside(filepath.Join(dir, "host_vars"), func(name string) variables {
		if host := inv.hosts[name]; host != nil {
			return host.layer(layer)
		}
		return nil
	})
}

// walk reads a file, or the wanted files below a folder in name order.
func (inv *Inventory) walk(
	path string, depth int, wanted func(name string) bool, read func(path, text string) error,
) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		text, err := textfile.Load(path, maxBytes)
		if err != nil {
			return err
		}
		return read(path, text)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return textfile.Unreadable(path, err)
	}
	if depth > 16 {
		return textfile.Unreadable(path, fmt.Errorf("%s is more than 16 folders deep; a link may make a loop", path))
	}
	for _, entry := range entries {
		if name := entry.Name(); name[0] != '.' && !strings.HasSuffix(name, "~") && wanted(name) {
			if err := inv.walk(filepath.Join(path, name), depth+1, wanted, read); err != nil {
				return err
			}
		}
	}
	return nil
}

func isInventoryName(name string) bool {
	return !slices.Contains([]string{"group_vars", "host_vars", "vars_plugins"}, name) &&
		!slices.Contains([]string{
			".bak", ".cfg", ".md", ".orig", ".pyc", ".pyo", ".retry", ".rpm", ".rst", ".swp", ".txt",
		}, filepath.Ext(name))
}

// variableEndings are in the order in which Ansible tries them.
var variableEndings = []string{"", ".yml", ".yaml", ".json"}

func (inv *Inventory) readFile(path, text string) error {
	switch {
	case strings.HasPrefix(text, "#!") && isExecutable(path):
		return dynamic(path)
	case strings.HasPrefix(text, vaultHeader):
		return convertFirst(path, "is encrypted with ansible-vault")
	case strings.HasPrefix(text, "```"):
		return textfile.Place{Path: path, Line: 1}.Errorf(
			"this is a Markdown code fence; remove it, and the closing one")
	case isYAML(text):
		return document{inv, path}.readInventory(text)
	}
	return inv.readINI(path, text)
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&fs.FileMode(0o111) != 0
}

// isYAML goes by the first line that says something, as inventories often have no file ending.
func isYAML(text string) bool {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); !isBlank(line) {
			words := strings.Fields(line)
			return strings.IndexByte("-{%", line[0]) >= 0 || (len(words) > 1 && words[1] == ":") ||
				(strings.HasSuffix(words[0], ":") && !strings.HasSuffix(words[0], "::"))
		}
	}
	return false
}

func dynamic(path string) error {
	return convertFirst(path, "belongs to a dynamic inventory, and no script or plugin is ever run")
}

func convertFirst(path, why string) error {
	return fault.New(report.ConfigInvalid,
		fault.OnClient("(umask 077; ansible-inventory -i %s --list --yaml > static-inventory.yml)", fault.Tilde(path)),
		"%s %s; have Ansible write a static inventory, and import that", fault.Tilde(path), why)
}

// readBeside reads a group_vars or host_vars folder. owner gives nil for a name that is not in the inventory.
func (inv *Inventory) readBeside(dir string, owner func(name string) variables) error {
	entries, err := os.ReadDir(dir)
	// A link that leads nowhere is a folder that can't be read, not one that is absent.
	if _, absent := os.Lstat(dir); os.IsNotExist(absent) {
		return nil
	} else if err != nil {
		return textfile.Unreadable(dir, err)
	}
	isVariablesName := func(name string) bool { return slices.Contains(variableEndings, filepath.Ext(name)) }
	done := map[string]bool{} // Ansible reads only the first that it finds for a name
	for _, ending := range variableEndings {
		for _, entry := range entries {
			name, ok := strings.CutSuffix(entry.Name(), ending)
			if !ok || done[name] || owner(name) == nil {
				continue
			}
			done[name] = true
			err := inv.walk(filepath.Join(dir, entry.Name()), 0, isVariablesName, func(path, text string) error {
				return document{inv, path}.readVariablesFile(text, owner(name))
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (d document) readVariablesFile(text string, into variables) error {
	if strings.HasPrefix(text, vaultHeader) {
		d.hasVault = true
		into[vaultHeader] = value{opaque: "is encrypted", place: textfile.Place{Path: d.path}}
		d.Notes = append(d.Notes,
			fault.Tilde(d.path)+" is encrypted with ansible-vault, so its variables were passed over")
		return nil
	}
	root, err := d.decode(text)
	if err != nil {
		return err
	}
	return d.readVariables(root, into)
}
