package ansible

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// The files of a project, with its inventory in a folder of its own.
var projectFiles = map[string]string{
	"ansible.cfg": "[defaults]\ninventory = inventory/hosts ; the only one\nremote_port: 2202\nremote_user = cfg\n" +
		"private_key_file = keys/id\n[ssh_connection]\nssh_args = -C\n  -o ProxyJump=gate\n",
	"inventory/hosts":              "plain\n[gates]\ngate.example ansible_host=192.0.2.1\n[web]\nweb1.example\n[web:vars]\nansible_user=inline\n",
	"inventory/group_vars/all.yml": "a: inventory-all\nb: inventory-all\nsite: {name: Paris, ports: [2201]}\n",
	"group_vars/all.yml":           "a: root-all\nb: root-all\n",
	"inventory/group_vars/web.yml": "b: inventory-web\nc: inventory-web\nd: inventory-web\n",
	"group_vars/web/main.yml":      "c: root-web\nd: root-web\n",
	"host_vars/web1.example.yml": `d: root-host
t1: "{{ inventory_dir }}/key"
t2: "{{ missing | default(22) }}"
t3: "{{ hostvars[groups['gates'][0]].ansible_host }}"
t4: "{{ site.name | lower ~ '-' ~ inventory_hostname_short }}"
t5: "{{ site['ports'] | first }}"
t6: "{{ lookup('env', 'LOGIN_UNSET') | default('ops', true) }}"
t7: "{{ hostvars['gate.example']['other'] | d(a) | replace('-', '.') }}"
`,
}

func writeProject(t *testing.T) string {
	root := t.TempDir()
	t.Setenv("HOME", root)
	for name, text := range projectFiles {
		os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755)
		os.WriteFile(filepath.Join(root, name), []byte(text), 0o644)
	}
	return root
}

func TestAProjectIsReadAsAnsibleReadsIt(t *testing.T) {
	program := testenv.Need(t, "ansible", "ansible-core")
	t.Chdir(writeProject(t))
	names := strings.Fields("a b c d t1 t2 t3 t4 t5 t6 t7")
	// The debug module fills in its message on this machine, and connects to nothing.
	command := exec.Command(program, "web", "--playbook-dir", ".", "-m", "debug", "-a", "msg=<{{"+strings.Join(names, "}},{{")+"}}>")
	command.Env = append(os.Environ(), "LC_ALL=C.UTF-8")
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	inv, err := Load("")
	if err != nil {
		t.Fatal(err)
	}
	var values []string
	for _, name := range names {
		value, err := inv.hosts["web1.example"].Variable(name)
		if err != nil {
			t.Error(err)
		}
		values = append(values, value)
	}
	if ours := "<" + strings.Join(values, ",") + ">"; !strings.Contains(string(out), ours) {
		t.Errorf("we have %s, and Ansible has %s", ours, out)
	}
}

func TestAnsibleCfgIsFoundFromAnywhereAndIsTheWeakest(t *testing.T) {
	root := writeProject(t)
	t.Setenv("HOME", t.TempDir())
	for _, path := range []string{root, root + "/inventory", root + "/inventory/hosts"} {
		inv, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range [][3]string{
			{"plain", "ansible_port", "2202"}, {"plain", "ansible_user", "cfg"}, {"web1.example", "ansible_user", "inline"},
			{"plain", "ansible_ssh_args", "-C -o ProxyJump=gate"}, {"web1.example", "d", "root-host"},
		} {
			if got, _ := inv.hosts[want[0]].Variable(want[1]); got != want[2] || inv.Root != root {
				t.Errorf("%s: %s of %s is %q, and the root is %s", path, want[1], want[0], got, inv.Root)
			}
		}
	}
}

func TestATemplateReadsNoFileAndNoSecret(t *testing.T) {
	t.Setenv("API_TOKEN", "hunter2hunter2")
	for _, text := range []string{
		"{{ lookup('file', '/etc/passwd') }}", "{{ lookup('pipe', 'id') }}", "{{ lookup('env', 'API_TOKEN') }}", "{{ db.password }}",
		"{{ db }}", "{{ x }}", "{{ 1 + 2 }}", "{{ missing }}", "{{ ((((( }}", "{{ db.name", "{{ '" + strings.Repeat("a", 99) + "'" +
			strings.Repeat(" | replace('a', '"+strings.Repeat("a", 99)+"')", 9) + " }}",
	} {
		path := filepath.Join(t.TempDir(), "hosts.yml")
		os.WriteFile(path, fmt.Appendf(nil, "all:\n  hosts:\n    web:\n      db: {name: a, password: hunter2hunter2}\n      x: %q\n", text), 0o644)
		inv, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := inv.hosts["web"].Variable("x"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60s gives %.60q, %v", text, got, err)
		}
	}
}
