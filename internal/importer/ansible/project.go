package ansible

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
)

// DefaultPath is where Ansible looks when nothing names an inventory.
const DefaultPath = "/etc/ansible/hosts"

// A project is the folder from which Ansible would be run, and the settings that it would find.
type project struct {
	root        string
	config      string   // the path of ansible.cfg, if there is one
	inventories []string // that the configuration names
	playbookDir string
	defaults    variables // below every variable of the inventory
	notes       []string
}

// settings are the parts of ansible.cfg that bear on a login, and the inventory variable that each is the default of.
var settings = []struct{ key, environment, variable string }{
	{"defaults.remote_user", "ANSIBLE_REMOTE_USER", "ansible_user"},
	{"defaults.remote_port", "ANSIBLE_REMOTE_PORT", "ansible_port"},
	{"defaults.private_key_file", "ANSIBLE_PRIVATE_KEY_FILE", "ansible_private_key_file"},
	{"defaults.transport", "ANSIBLE_TRANSPORT", "ansible_connection"},
	{"ssh_connection.ssh_executable", "ANSIBLE_SSH_EXECUTABLE", "ansible_ssh_executable"},
	{"ssh_connection.ssh_args", "ANSIBLE_SSH_ARGS", "ansible_ssh_args"},
	{"ssh_connection.ssh_common_args", "ANSIBLE_SSH_COMMON_ARGS", "ansible_ssh_common_args"},
	{"ssh_connection.ssh_extra_args", "ANSIBLE_SSH_EXTRA_ARGS", "ansible_ssh_extra_args"},
}

// findProject takes the absolute path that the user gave, or nothing.
func findProject(path string) (*project, error) {
	p := &project{defaults: variables{}}
	p.findConfig(path)
	values, err := readConfig(p.config)
	if err != nil {
		return nil, err
	}
	if p.config != "" {
		p.notes = append(p.notes, "settings were read from "+fault.Tilde(p.config))
	}
	for _, s := range settings {
		if text := os.Getenv(s.environment); text != "" {
			p.defaults[s.variable] = value{text: text, place: textfile.Place{Path: "$" + s.environment}}
		} else if v, set := values[s.key]; set {
			p.defaults[s.variable] = v
		}
	}
	for _, name := range strings.FieldsFunc(values["defaults.inventory"].text, func(r rune) bool { return r == ',' }) {
		p.inventories = append(p.inventories, p.fromConfig(strings.TrimSpace(name)))
	}
	p.playbookDir = p.root
	if dir, set := values["defaults.playbook_dir"]; set {
		p.playbookDir = p.fromConfig(dir.text)
	}
	return p, nil
}

// findConfig looks where Ansible does. Since an import may be run from anywhere, it first
// looks in the folders above the inventory, where Ansible would have been run.
func (p *project) findConfig(path string) {
	workingDir, _ := os.Getwd()
	userHome, _ := os.UserHomeDir()
	var folders []string
	if path == "" || isBelow(path, workingDir) {
		folders = append(folders, workingDir)
	}
	for dir := path; dir != "" && dir != userHome && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		folders = append(folders, dir)
		if exists(filepath.Join(dir, ".git")) {
			break
		}
	}
	p.root = guessRoot(path, workingDir)
	for _, dir := range append(folders, workingDir) {
		candidate := filepath.Join(dir, "ansible.cfg")
		if !exists(candidate) {
			continue
		}
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o002 != 0 && runtime.GOOS != "windows" {
			p.notes = append(p.notes,
				fault.Tilde(candidate)+" was passed over, as Ansible does, because anyone can write to its folder")
			continue
		}
		p.root, p.config = dir, candidate
		break
	}
	if named, _ := textfile.ExpandHome(os.Getenv("ANSIBLE_CONFIG")); named != "" && exists(named) {
		p.config, _ = filepath.Abs(named)
		if isFolder(p.config) {
			p.config = filepath.Join(p.config, "ansible.cfg")
		}
	}
	userConfig := filepath.Join(cmp.Or(userHome, "/"), ".ansible.cfg")
	for _, candidate := range []string{userConfig, "/etc/ansible/ansible.cfg"} {
		if p.config == "" && exists(candidate) {
			p.config = candidate
		}
	}
}

// guessRoot is for a project that has no ansible.cfg. It knows the layouts inventory/hosts and inventories/NAME/hosts.
func guessRoot(path, workingDir string) string {
	if path == "" {
		return workingDir
	}
	dir := folderOf(path)
	for _, candidate := range []string{dir, filepath.Dir(dir)} {
		if name := filepath.Base(candidate); name == "inventory" || name == "inventories" {
			return filepath.Dir(candidate)
		}
	}
	if isBelow(path, workingDir) && exists(filepath.Join(workingDir, "group_vars")) {
		return workingDir
	}
	return dir
}

// fromConfig resolves a path that ansible.cfg holds.
func (p *project) fromConfig(path string) string {
	path, _ = textfile.ExpandHome(path)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(p.config), path)
}

// readConfig returns the values of ansible.cfg by "section.key", as Python's configparser reads them.
func readConfig(path string) (map[string]value, error) {
	values := map[string]value{}
	if path == "" {
		return values, nil
	}
	text, err := textfile.Load(path, maxBytes)
	if err != nil {
		return nil, err
	}
	inlineComment := regexp.MustCompile(`\s;.*`)
	place := textfile.Place{Path: path}
	var section, key string
	keyIndent := 0
	for line := range strings.Lines(text) {
		place.Line++
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		line = strings.TrimSpace(inlineComment.ReplaceAllString(line, ""))
		separator := strings.IndexAny(line, "=:")
		switch {
		case isBlank(line):
		case key != "" && indent > keyIndent:
			continued := values[key]
			continued.text = strings.TrimSpace(continued.text + " " + line)
			values[key] = continued
		case strings.HasPrefix(line, "[") && strings.Contains(line, "]"):
			section, key = line[1:strings.IndexByte(line, ']')], ""
		case separator <= 0 || section == "":
			return nil, place.Errorf("a line of ansible.cfg is [section], or name = value below one")
		default:
			key = section + "." + strings.ToLower(strings.TrimSpace(line[:separator]))
			keyIndent = indent
			values[key] = value{text: literal(strings.TrimSpace(line[separator+1:])), place: place}
		}
	}
	return values, nil
}

// exists is true of a link that leads nowhere. Reading it then fails, where passing over it would lose its settings.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// folderOf is the path itself if it is a folder.
func folderOf(path string) string {
	if isFolder(path) {
		return path
	}
	return filepath.Dir(path)
}

func isBelow(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
