package ansible

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// write lays out an inventory, and returns the path of its first file, "hosts".
// A line "-- name" starts another file.
func write(t testing.TB, text string) string {
	t.Helper()
	dir := t.TempDir()
	for _, file := range strings.Split("hosts\n"+text, "\n-- ") {
		name, body, _ := strings.Cut(file, "\n")
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(body), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "hosts")
}

var compared = []string{"ansible_host", "ansible_port", "ansible_user", "ansible_ssh_common_args", "v", "w"}

// ours and theirs give each host's groups and variables, as sorted lines.
func ours(t *testing.T, path string) map[string][]string {
	inv, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	hosts := map[string][]string{}
	for _, host := range inv.Hosts {
		lines := append([]string{}, host.Groups()...)
		for _, name := range compared {
			if text, err := host.Variable(name); text != "" || err != nil {
				lines = append(lines, name+"="+text)
			}
		}
		slices.Sort(lines)
		hosts[host.Name] = lines
	}
	return hosts
}

func theirs(t *testing.T, path string) map[string][]string {
	command := exec.Command(testenv.Need(t, "ansible-inventory", "ansible-core"), "-i", path, "--list")
	command.Dir = t.TempDir()
	command.Env = []string{"HOME=" + command.Dir, "PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8", "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1"}
	var complaint strings.Builder
	command.Stderr = &complaint
	out, err := command.Output()
	var groups map[string]struct {
		Hosts, Children []string
		HostVars        map[string]map[string]any
	}
	if err != nil || json.Unmarshal(out, &groups) != nil {
		t.Fatalf("ansible-inventory: %v: %s", err, &complaint)
	}
	hosts := map[string][]string{}
	var visit func(name string, above []string)
	visit = func(name string, above []string) {
		if name != "all" && name != "ungrouped" {
			above = append(slices.Clone(above), name)
		}
		for _, host := range groups[name].Hosts {
			hosts[host] = append(hosts[host], above...)
		}
		for _, child := range groups[name].Children {
			visit(child, above)
		}
	}
	visit("all", nil)
	for host, lines := range hosts {
		for _, name := range compared {
			if value := groups["_meta"].HostVars[host][name]; value != nil {
				lines = append(lines, fmt.Sprint(name, "=", value))
			}
		}
		slices.Sort(lines)
		hosts[host] = append([]string{}, slices.Compact(lines)...)
	}
	return hosts
}

var samples = map[string]string{
	"INI syntax": `
; a comment
lone.example:2200
[Web-Servers]   # comment
web[08:11].example	ansible_user=ann # ansible_port=1
db-[a:c][1:5:2]:2201 v="two words" w='"quoted"'
x[:2] v=a#b w=a\ b
[2001:db8::1]:2202
2001:db8::2
192.0.2.[1:3]
[a:b]x
lone.example:2300 v=first
  indented ansible_host=192.0.2.9 ansible_ssh_common_args='-o ProxyJump="a@b"' w="C:\keys\\x"
[empty]
[Web-Servers:vars]
ansible_port = 2203 # comment
ansible_user="bob" # comment
v=plain # stays
w='it\'s'
`,
	"INI precedence": `
[top:children]
mid # comment
b
[mid:vars]
v=mid
[mid:children]
a
[a]
one
two v=own
[b]
one
three
[c]
three
four
[d]
four
[all]
five
[a:vars]
w=a
[b:vars]
w=b
v=b
[c:vars]
w=c
ansible_group_priority=5
[d:vars]
w=d
[top:vars]
v=top
ansible_user=top
[ungrouped:vars]
v=ungrouped
[all:vars]
v=all
ansible_port=1
`,
	"variable folders": `
[a]
one ansible_port=1 v=inline
two.example
[a:vars]
ansible_user=inline
w=inline
-- group_vars/all.yml
ansible_user: all-file
ansible_port: 2
-- group_vars/a/1.yml
w: first
-- group_vars/a/2
w: second
-- group_vars/a/notes.md
w: no
-- group_vars/unused.yml
: [
-- host_vars/one.json
{"v": "file"}
-- host_vars/two.example
---
ansible_host: 192.0.2.1
-- host_vars/two.example.yml
ansible_host: 192.0.2.2`,
	"YAML": `# comment
---
all:
  vars: &base
    ansible_user: ann
    v: base
  hosts:
    lone.example:2200:
    "[2001:db8::1]:2202": {v: ~}
  children:
    web:
      hosts:
        web[01:03]:
          <<: [{w: near}, {w: far, ansible_port: "7"}, *base]
          v: own
        twice: {v: first, w: lost}
        twice: {v: second}
      vars:
        ansible_ssh_common_args: >-
          -J a@b
          -4
    prod:
      children:
        web:
        db: {hosts: solo}
      vars: {w: prod}
extra:
  hosts:
    web02:
empty:
`,
	"JSON": "{\"web\": {\"hosts\": {\"a\": {\"ansible_port\": 5},\n\t\"b\": null}}}",
}

func TestInventoriesReadAsAnsibleDoes(t *testing.T) {
	for name, text := range samples {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := write(t, text)
			if diff := cmp.Diff(theirs(t, path), ours(t, path)); diff != "" {
				t.Errorf("(-ansible +ours):\n%s", diff)
			}
		})
	}
	t.Run("a folder", func(t *testing.T) {
		dir := filepath.Dir(write(t, "[a]\none v=1\n-- more.yml\nb:\n  hosts:\n    one: {v: 2}\n-- README.md\nnot hosts\n-- group_vars/b\nw: 3"))
		if diff := cmp.Diff(theirs(t, dir), ours(t, dir)); diff != "" {
			t.Errorf("(-ansible +ours):\n%s", diff)
		}
	})
}

func TestOnlyPlainTemplatesAreFilledIn(t *testing.T) {
	inv, err := Load(write(t, `
all:
  hosts:
    web:
      domain: example
      db_password: word
      plain: "{{ inventory_hostname }}.{{domain}}"
      lookup: "{{ lookup('pipe', 'id') }}"
      loop: "{{ loop }}{{ loop }}"
      leak: "{{ db_password }}"
      vaulted: !vault "0123"
`))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"plain": "web.example", "lookup": "hosts:8) is a template", "loop": "is a template", "leak": "is a secret", "vaulted": "ansible-vault",
	} {
		if text, err := inv.Hosts[0].Variable(name); !strings.Contains(fmt.Sprint(text, err), want) {
			t.Errorf("%s = %q, %v; want %q", name, text, err, want)
		}
	}
}

func TestBadInventoriesAreRefusedWithoutQuotingThem(t *testing.T) {
	password := rand.Text()
	bomb := "g0: &g0 {hosts: {a: }}\n"
	for i := range 40 {
		bomb += fmt.Sprintf("g%d: &g%[1]d {children: {a%[1]d: *g%[2]d, b%[1]d: *g%[2]d}}\n", i+1, i)
	}
	for text, want := range map[string]string{
		"a ansible_password=x SECRET":       "hosts:1: word 3 is not name=value",
		"a ansible_password='SECRET":        "hosts:1: a quote is never closed",
		"[a]\nansible_password=SECRET":      "hosts:2: a host's name must come first",
		"[all:vars]\nSECRET":                "hosts:2: a :vars section",
		"all:\n vars:\n  password: *SECRET": "names no anchor",
		"a ANSIBLE_HOST=b":                  "hosts:1: Ansible ignores ANSIBLE_HOST",
		"[a b]":                             "hosts:1: a section is",
		"[a]\n[a:Vars]":                     "hosts:2: a section is",
		"[a]\n[b:vars]":                     `hosts:2: the group "b" is never defined`,
		"[a:children]\nb":                   `hosts:2: the group "b" is never defined`,
		"[a:children]\nb\n[b:children]\na":  "among its own children",
		"a[1:99999999999999999999]":         "hosts:1: that makes more hosts than the limit",
		"a[1:999][1:999][1:999]":            "more hosts than the limit",
		"a[1:6000]\nb[1:6000]":              "hosts:2: that makes more hosts",
		"a[3:1]":                            "hosts:1: a range is",
		"a[1:3:0]":                          "hosts:1: a range is",
		"a[01:100]":                         "leading zeros",
		"[a\nb":                             "hosts:1: a [ is never closed",
		"all:\n\thosts:":                    "hosts:2: not valid YAML",
		"all:\n  vars:\n    a:\u00A0b":      "hosts:3: this line has a non-breaking space",
		"all:\n  hosts:\n    a:\n    \u00A0\u00A0ansible_port:": "hosts:4: this line has a non-breaking space",
		"```yaml\nall:\n```":                        "hosts:1: this is a Markdown code fence",
		"all:\n  Hosts:\n    a:":                    "hosts:2: a group holds only",
		"all:\n  hosts:\n    - a":                   "hosts:3: hosts must be a mapping",
		"a:\n---\nb:":                               "a second YAML document",
		"a: &a {children: {b: *a}}":                 "nested deeper",
		"plugin: aws_ec2":                           "dynamic inventory",
		"$ANSIBLE_VAULT;1.1;AES256\n0123":           "ansible-vault",
		"a\n-- group_vars/all\nansible_user=SECRET": "all:1: variables must be a mapping",
		bomb: "expand past the limit",
	} {
		_, err := Load(write(t, strings.ReplaceAll(text, "SECRET", password)))
		if !fault.Is(err, report.ConfigInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), password) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestAScriptIsNeverRun(t *testing.T) {
	path := write(t, "#!/bin/sh\n: > \"$0.ran\"\n")
	if err := os.Chmod(path, 0o700); err != nil {
		t.Fatal(err)
	}
	_, err := Load(path)
	if _, statErr := os.Stat(path + ".ran"); statErr == nil || err == nil || !strings.Contains(err.Error(), "dynamic") {
		t.Fatalf("Load = %v; the script ran: %t", err, statErr == nil)
	}
}

func fuzz(f *testing.F, prefix string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(samples[seed])
	}
	path := write(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(prefix+text), 0o600); err != nil {
			t.Fatal(err)
		}
		inv, err := Load(path)
		if err != nil {
			if !fault.Is(err, report.ConfigInvalid) {
				t.Fatalf("not a config_invalid error: %v", err)
			}
			return
		}
		if len(inv.Hosts) > maxHosts {
			t.Fatalf("%d hosts", len(inv.Hosts))
		}
		for _, host := range inv.Hosts {
			host.Variable("v", "w")
			if password, _ := host.Variable("ansible_password"); password != "" {
				t.Fatalf("%s kept a password", host.Name)
			}
		}
	})
}

func FuzzINI(f *testing.F) {
	fuzz(f, "[first]\na ansible_password=b\n", "INI syntax", "INI precedence")
}
func FuzzYAML(f *testing.F) { fuzz(f, "---\n", "YAML", "JSON") }
