//go:build linux

package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/spark-remote/spark-remote/internal/testkit/dockertest"
	"github.com/spark-remote/spark-remote/internal/testkit/e2btest"
	"github.com/spark-remote/spark-remote/internal/testkit/modaltest"
	"github.com/spark-remote/spark-remote/internal/testkit/railwaytest"
	"github.com/spark-remote/spark-remote/internal/testkit/secrettest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// notRun has the start of each command of the manual that is left out, and why.
var notRun = map[string]string{
	"sudo ":                     "it installs packages on this machine, or restarts its services",
	"docker pull ":              "it needs a registry",
	"modal deploy ":             "it is Modal's program, and needs the service",
	"go test ":                  "it runs these tests, the benchmarks, or tests against real services",
	"go run ./internal/release": "it writes in the checkout; that package's tests run it",
}

var yes = []string{"Type yes", "yes\n"}

// guides sets up what each page assumes. It returns the steps, in order and by the start of their commands,
// that need more than to be pasted and to exit 0.
var guides = map[string]func(r *reader) []step{
	"README.md": func(r *reader) []step {
		r.knowsFromSSH("web", r.host(web))
		r.modal()
		return []step{
			{command: "go run", first: r.inTheCheckout()},
			{command: "spark-remote doctor web", first: "cd ~/work", answers: yes},
		}
	},
	"install.md": func(r *reader) []step {
		return []step{{command: "go install", first: r.inTheCheckout()}}
	},
	"import.md": func(r *reader) []step {
		r.knowsFromSSH("gpu", r.host(web))
		r.knowsFromSSH("other", r.host(public))
		r.knowsFromSSH("db", r.host(private))
		r.put("inventory/hosts.yml", "shop:\n  hosts:\n    db:\n")
		return []step{
			{command: "spark-remote doctor gpu", answers: yes},
			{command: "spark-remote doctor", answers: yes},
			{command: "spark-remote add gpu", first: "spark-remote remove gpu"}, // It is the other way to add it.
		}
	},
	"targets.md": func(r *reader) []step {
		server, db := r.host(web), r.host(private)
		r.export("DB_HOST_KEY=" + db.fingerprint)
		return []step{
			{command: "spark-remote add web", answers: []string{"Paste that line", server.fingerprint + "\n"}},
			{command: "spark-remote trust db", answers: []string{"Paste that line", db.fingerprint + "\n"}},
			{command: "spark-remote trust db --replace", answers: []string{"Paste that line", db.fingerprint + "\n"}},
			{command: "spark-remote doctor 'web*'", first: server.add("web-1") + " --tag prod"},
			{command: "spark-remote doctor --failed", first: "spark-remote set db expect.commands=missing && " +
				"! spark-remote doctor db && spark-remote set db expect.commands="},
		}
	},
	"ssh.md": func(r *reader) []step {
		next := r.Lab.NewKey("ecdsa", "")
		gate, db, dbUS := r.host(bastion), r.host(private), r.host(public)
		r.export("GATE_HOST_KEY="+gate.fingerprint, "DB_HOST_KEY="+db.fingerprint, "DB_US_HOST_KEY="+dbUS.fingerprint,
			"NEXT_PUBLIC_KEY="+next.Public())
		r.do("%s", r.host(web, next).add("web"))
		r.put("../bin/cloudflared", "#!/bin/sh\nexec "+testenv.Need(r.t, "nc", "netcat-openbsd")+` "$4" 22`)
		return []step{
			{command: "spark-remote set db-us", first: dbUS.add("db-us") + " --jump gate"},
			{command: "spark-remote trust web", first: "spark-remote doctor web"}, // by the proxy and the locked key
			{command: "spark-remote doctor --all", first: "ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/next_key && " +
				"cat ~/.ssh/next_key.pub >>" + r.Lab.AuthorizedKeys},
		}
	},
	"checks.md": func(r *reader) []step {
		r.prepare += r.StandIns("/usr/bin", map[string]string{"nvidia-smi": `case $1 in
			*=name,*) printf 'NVIDIA L4, 23034, 550.54\n%.0s' 1 2 ;;
			*) exit 2 ;;
		esac`})
		r.do("%s && %s", r.host(web).add("web"), r.host(private).add("new-vm"))
		return nil
	},
	"declared.md": func(r *reader) []step {
		r.do("%s", r.host(web).add("web"))
		r.put("goss.yaml", "file:\n  /etc/passwd:\n    exists: true\n")
		return nil
	},
	"monitoring.md": func(r *reader) []step {
		log := r.LabFile("the shop has opened\n")
		r.do("%s --tag web --set logs=%s", r.host(web).add("web"), log)
		r.do("%s --tag web && spark-remote doctor --all", r.host(private).add("web-2"))
		return []step{
			{command: "spark-remote watch", answers: []string{"first round", "\x03"}, exits: 130},
			{command: "spark-remote probe run logs", says: "the shop has opened"},
			{command: "spark-remote diff web --since", // The snapshots become yesterday's.
				first: `sed -i 's/"time":"20[0-9]*/"time":"2020/g' ~/.spark-remote/state/snapshots/web.json`},
		}
	},
	"ci.md": func(r *reader) []step {
		r.export("GATE_HOST_KEY="+r.host(bastion).fingerprint, "WEB_PUBLIC_KEY="+r.host(private).key.Public())
		r.put("ci/remote/apps/shop.toml", staticShop)
		return []step{{command: "spark-remote --home ci/remote doctor", first: `export CI_KEY="$(cat ci_key)"`}}
	},
	"deploy.md": func(r *reader) []step {
		railway := railwaytest.Start(r.t)
		r.export(append(secrettest.Start(r.t).Env(), "RAILWAY_GRAPHQL_ENDPOINT="+railway.URL,
			"ENVIRONMENT_ID="+railwaytest.Environment)...)
		railway.Push(1, "SUCCESS")
		r.Write("apps/shop.toml", staticShop)
		r.put("dist/index.html", "new", "earlier/index.html", "old")
		r.do("%s", r.host(web).add("web"))
		r.paste(step{command: "spark-remote deploy shop web --from earlier --apply --doctor", answers: yes})
		return []step{
			{command: "spark-remote deploy shop web --from dist --apply", answers: yes},
			{command: "spark-remote releases", says: "v1.4"},
			{command: "spark-remote rollback", answers: yes},
			{command: "spark-remote secret set", answers: []string{"RAILWAY_TOKEN", railway.ProjectToken + "\n"}},
			{command: "spark-remote deploy", answers: yes},
			{command: "spark-remote rollback", answers: yes},
		}
	},
	"modal.md": func(r *reader) []step {
		r.modal().Hold(modaltest.Holdings{
			Secrets: map[string][]string{"shop-db": {"DATABASE_URL"}},
			Apps:    map[string]modaltest.App{"shop": {Functions: map[string]modaltest.Function{"Model.*": {Methods: []string{"predict"}}}}},
		})
		return []step{{command: "spark-remote doctor cloud", says: "shop-db"}, {command: "spark-remote doctor live", says: "Model.predict"}}
	},
	"secrets.md": func(r *reader) []step {
		r.export(secrettest.Start(r.t).Env()...)
		r.put("token.txt", "a token\n", "app.log", "password=quincejam\n")
		return []step{
			{command: "spark-remote secret set", answers: []string{"passphrase.id_ed25519", "a passphrase\n"}},
			{command: "spark-remote secret list", says: "HF_TOKEN"},
			{command: "spark-remote redact", says: "password=[REDACTED]"},
		}
	},
	"agents.md": func(r *reader) []step {
		r.do("%s", r.host(web).add("web"))
		return []step{
			{command: "spark-remote agent check", exits: 1, says: "/hooks"}, // Nobody has trusted the hook in Codex.
			{command: "spark-remote gate clear", answers: yes},
		}
	},
	"sandboxes.md": func(r *reader) []step {
		for program, debian := range map[string]string{"bwrap": "bubblewrap", "/usr/bin/pytest-3": "python3-pytest", "npm": "npm",
			"make": "make", "qemu-system-x86_64": "qemu-system-x86", "/sbin/mke2fs": "e2fsprogs"} {
			testenv.Need(r.t, program, debian)
		}
		docker, e2b := dockertest.Start(r.t), e2btest.Start(r.t)
		docker.Import("golang:1.25") // Both are BusyBox.
		docker.Import("python:3.13-slim", `CMD ["sh"]`)
		r.export(slices.Concat(secrettest.Start(r.t).Env(), e2b.Environ(), []string{"E2B_API_KEY=", "DOCKER_HOST=" + docker.Host})...)
		r.Write("policy.toml", fmt.Sprintf("version = 1\n[run]\ntool_hosts = [%q]\napprovers = [%q]\n", modules, r.Lab.Key.Public()))
		r.put("go.mod", "module shop\n", "shop.go", "package shop\n", "test_shop.py", "def test_shop(): pass\n",
			"package.json", `{"scripts": {"test": "echo CI is $CI"}}`, "test.sh", "echo tested\n",
			"Makefile", "sign:\n\t@echo signed with $$SIGNING_KEY\ntest:\n\t@echo tested\n")
		r.do("cp %s ~/.ssh/id_ed25519 && mkdir -p ~/go/pkg/mod", r.Lab.Key)
		r.do("/usr/bin/python3 -m venv --without-pip --system-site-packages .venv")
		return []step{
			{command: "spark-remote run box --doctor --workspace . --out", says: "1 passed"},
			{command: "spark-remote run box --doctor --workspace . --env", says: "CI is true"},
			{command: "spark-remote secret set", answers: []string{"SIGNING_KEY", "quincejam\n"}},
			{command: "spark-remote run box --workspace . --secret", says: "signed with [REDACTED"},
			{command: "spark-remote approve", answers: yes, first: "REQUEST=$(setsid -w spark-remote run box --json " +
				"--allow-host other.test -- true | grep -o 'approve [0-9a-f]*' | sed -n '1s/.* //p'; :)"},
			{command: "spark-remote run guest", first: "spark-remote set guest accelerator=emulate", says: "tested"},
			{command: "spark-remote secret set", answers: []string{"E2B_API_KEY", e2b.Key + "\n"}},
			{command: "spark-remote run remote", says: "tested"},
		}
	},
}

const (
	web, private, bastion, public = "127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.5"

	modules    = "127.0.0.6:443"
	staticShop = "version = 1\npath = '~/shop'\nrunner = 'none'\n"
)

var (
	// examples are all that is changed in a command.
	examples = strings.NewReplacer(
		"deploy@web.example.com", "$ACCOUNT@"+web, "deploy@10.0.0.5", "$ACCOUNT@"+private, "deploy@203.0.113.7", "$ACCOUNT@"+public,
		"ops@gate.example.com", "$ACCOUNT@"+bastion, "ci@gate.example.com", "$ACCOUNT@"+bastion,
		"modules.example.com", modules, "3f9a1c0e5b7d2468", "$REQUEST")
	anAddress      = regexp.MustCompile(`\bexample\b|\b(\d+\.){3}\d+`)
	ours           = regexp.MustCompile(`127\.0\.0\.\d`)
	authorizedLine = regexp.MustCompile(`(?m)^cert-authority,[^\r]*`)
)

func TestTheGuidesCommandsRun(t *testing.T) {
	for path, page := range pages(t) {
		name, script := filepath.Base(path), strings.Join(blocks(page, "sh"), "\n")
		commands := commandsOf(t, script)
		if !slices.ContainsFunc(commands, func(command string) bool { return !strings.HasPrefix(command, ": ") }) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			setUp, isListed := guides[name]
			if !isListed {
				t.Fatal("the page has commands, and no set-up in guides")
			}
			r := newReader(t)
			steps := setUp(r)
			for _, command := range commands {
				var next step
				if len(steps) > 0 && strings.HasPrefix(command, steps[0].command) {
					next, steps = steps[0], steps[1:]
				}
				if next.command = examples.Replace(command); anAddress.MatchString(ours.ReplaceAllString(next.command, "")) {
					t.Fatalf("%s has an address that examples does not replace", command)
				}
				// The reader puts each line that authorize prints on the hosts.
				for _, line := range authorizedLine.FindAllString(r.paste(next), -1) {
					r.Lab.Append(r.Lab.AuthorizedKeys, line+"\n")
				}
			}
			if len(steps) > 0 {
				t.Errorf("the page has no %q", steps[0].command)
			}
		})
	}
}

// commandsOf splits a script, and puts ":" before each part that is in notRun.
func commandsOf(t *testing.T, script string) (all []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatal(err)
	}
	for node := range syntax.Preorder(file) {
		call, isCall := node.(*syntax.CallExpr)
		if !isCall || len(call.Args) == 0 {
			continue
		}
		for start := range notRun {
			if strings.HasPrefix(script[call.Args[0].Pos().Offset():], start) {
				call.Assigns = nil
				call.Args[0].Parts = []syntax.WordPart{&syntax.Lit{Value: ": " + call.Args[0].Lit(), ValuePos: call.Args[0].Pos()}}
				break
			}
		}
	}
	for _, statement := range file.Stmts {
		var text strings.Builder
		syntax.NewPrinter().Print(&text, statement)
		all = append(all, text.String())
	}
	return all
}

type host struct {
	address, account, fingerprint string
	key                           sshtest.Key
}

// host starts sshd on port 22. It lets in $ACCOUNT, with the reader's usual key.
func (r *reader) host(address string, laterKeys ...sshtest.Key) host {
	if r.account == "" {
		r.account = r.Lab.Anyone()
		r.do("ACCOUNT=%s; cp %s ~/.ssh/id_ed25519", r.account, r.Lab.Key)
	}
	key := r.Lab.NewKey("ed25519", "")
	r.Lab.OpenSSH(sshtest.Options{Address: address, Port: 22, Keys: append(laterKeys, key), Prepare: r.prepare})
	return host{address, r.account, key.Fingerprint(), key}
}

func (h host) add(name string) string {
	return fmt.Sprintf("spark-remote add %s %s@%s --fingerprint %s", name, h.account, h.address, h.fingerprint)
}

func (r *reader) knowsFromSSH(alias string, h host) {
	r.Lab.Append(r.UserHome+"/.ssh/config", fmt.Sprintf("Host %s\n HostName %s\n User %s\n", alias, h.address, h.account))
	r.Lab.Append(r.UserHome+"/.ssh/known_hosts", h.address+" "+h.key.Public()+"\n")
}

func (r *reader) modal() *modaltest.Server {
	modaltest.NeedSandboxes(r.t)
	service := modaltest.Start(r.t)
	r.export(service.Environ()...)
	return service
}

// inTheCheckout is a command that goes there, and lends Go the test's own caches.
func (r *reader) inTheCheckout() string {
	here, _ := os.Getwd()
	caches := strings.Fields(r.Lab.Run("go", "env", "GOCACHE", "GOMODCACHE"))
	return fmt.Sprintf("cd '%s/../../..' && export CGO_ENABLED=0 GOBIN=~/bin GOCACHE='%s' GOMODCACHE='%s'", here, caches[0], caches[1])
}
