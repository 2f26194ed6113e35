//go:build linux

package docs

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/tools/txtar"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestTheThirdReleasesHomeOpensWhole(t *testing.T) {
	r, _ := thirdHome(t)
	if names := rig.NamesIn(r.Run("list", "--json").Exits(0)); names != "box cloud site web" {
		t.Errorf("the targets are %s", names)
	}
	r.Run("show", "web").Exits(0).Says("/srv/deploy/access.log", "speaks", "prod from ansible")
	r.Run("status", "--json").Exits(0).Says("connect:127.0.0.2:22", "function:shop/web", "service:web").Omits(`"outdated": true`)
	r.Run("history", "web").Exits(0).Says("file:~/open", "deploy:shop", "(v2)")
	r.Run("audit", "verify").Exits(0).Says(fmt.Sprint(strings.Count(r.Read("state/audit.jsonl"), "\n"), " records"))
	r.Run("smoke", "cloud", "--doctor", "--dry-run").Says("1 × T4", "$0.22") // at the workspace's own rate

	r.Run("gate", "status", "busy").Exits(0).Says("1 of 200", "memory_write")
	r.Stdin = rig.ShellCall("ls", "killed")
	r.Run("gate", "check").Exits(3).Says("run-killed")
	r.Run("agent", "check", "cursor").Says("its last call was", "as it was pinned")
	r.Run("agent", "uninstall", "cursor").Exits(0)
	r.paste(step{command: "! test -e ~/.cursor/hooks.json && cat ~/.cursor/mcp.json", says: `{"mcpServers": {"docs"`})

	// A later release has probes of its own to allow, but no question.
	again := r.Run("authorize", "web", "-i", string(r.seededKey("locked"))+".pub", "--by", string(r.seededKey("authority")), "--deploy", "shop")
	again.Exits(0).Omits("  check ", "  diff: ", "  log ", "  deploy shop")
	if line, _ := os.ReadFile(r.Lab.AuthorizedKeys); again.Stdout != string(line) {
		t.Errorf("the host's line %q has become %q", line, again.Stdout)
	}
}

func TestTheThirdReleasesHomeGoesOnWithItsHost(t *testing.T) {
	testenv.Need(t, "busybox", "busybox-static")
	r, host := thirdHome(t)
	r.seededKey("locked")
	r.Run("doctor", "web").Says("drift", "newcomers")
	r.Lab.Append(host+"/shop.conf", "workers = 2\n")
	r.Run("diff", "web", "--since", "1s").Exits(1).Says("~/shop.conf").Omits("~/open")
	r.Run("probe", "run", "logs", "web").Exits(0).Says("access.log", "the shop has opened")

	// No released deploy script runs in a later release, so the certificates are renewed first.
	r.Run("authorize", "web", "-i", r.UserHome+"/.ssh/locked.pub", "--by", string(r.seededKey("authority")), "--deploy", "shop").Exits(0)
	r.Run("releases", "shop", "web").Says("v1", "v2")
	r.do("rm %s/shop/shared/uploads/mode", host)
	r.Run("rollback", "shop", "web", "--apply", "--doctor").Exits(0)
	r.paste(step{command: fmt.Sprintf("cd %s/shop; echo $(cat current/version shared/uploads/mode)", host), says: "v1 production"})

	// Two deploys prune both releases, by their lists.
	r.do("echo 42 >current/orders; cd ~/work; mkdir next; cp %s/shop/current/serve next", host)
	for _, version := range []string{"v3", "v4"} {
		r.do("echo %s >next/version", version)
		r.Run("deploy", "shop", "web", "--from", "work/next", "--apply", "--doctor").Exits(0)
	}
	r.paste(step{command: fmt.Sprintf("echo [ $(cat %s/shop/releases/*/{orders,version} | sort) ]", host), says: "[ 42 v3 v4 ]"})
}

// thirdHome unpacks the stored home, and starts its host. It returns the home of the account there.
func thirdHome(t *testing.T) (r *reader, host string) {
	archive, err := txtar.ParseFile("../../../testdata/home-3.txtar")
	if err != nil {
		t.Fatal(err)
	}
	r = newReader(t)
	r.do("ln -s %s ~/bin; : >%s", clitest.Binary(t), r.Lab.AuthorizedKeys)
	host = r.startStoredHost(sshtest.Account{Groups: []string{"newcomers"}})
	places := map[string]string{"home": r.Home, "user": r.UserHome, "host": host, "authorized_keys": r.Lab.AuthorizedKeys}
	for _, file := range archive.Files {
		name, target, isLink := strings.Cut(file.Name, " -> ")
		top, below, _ := strings.Cut(name, "/")
		path, text := filepath.Join(places[top], below), string(file.Data)
		if top == "user" || strings.HasPrefix(below, "state/agents/") {
			text = strings.ReplaceAll(text, "/srv/ops", r.UserHome)
		}
		if isLink {
			r.do("mkdir -p %s && ln -s %s %s", filepath.Dir(path), target, path)
		} else {
			r.Lab.Append(path, text)
		}
	}
	r.do("(cd %s && chmod 755 shop/releases/*/serve && chown -hR --reference . .)", host)
	retime(r, host+"/shop")
	return r, host
}

// retime puts the unpacked files' times in the releases' lists, since nothing can set a file's ctime.
func retime(r *reader, app string) {
	lists, _ := filepath.Glob(app + "/.spark-remote-shop/lists/*")
	for _, list := range lists {
		stored, _ := os.ReadFile(list)
		var lines []string
		for line := range strings.Lines(string(stored)) {
			fields := strings.Fields(line)
			path := filepath.Join(app, "releases", filepath.Base(list), fields[4])
			fields[2] = r.Lab.Run("find", path, "-maxdepth", "0", "-printf", "%T@")
			fields[3] = r.Lab.Run("find", path, "-maxdepth", "0", "-printf", "%C@")
			lines = append(lines, strings.Join(fields, " ")+"\n")
		}
		os.WriteFile(list, []byte(strings.Join(lines, "")), 0o600)
	}
}

// seededKey writes a key that follows from its name, so that a stored home needs no private key beside it.
func (r *reader) seededKey(name string) sshtest.Key {
	seed := sha256.Sum256([]byte(name))
	private := ed25519.NewKeyFromSeed(seed[:])
	block, _ := ssh.MarshalPrivateKey(private, "")
	public, _ := ssh.NewPublicKey(private.Public())
	path := r.UserFile(".ssh/"+name, string(pem.EncodeToMemory(block)))
	os.WriteFile(path+".pub", ssh.MarshalAuthorizedKey(public), 0o644)
	return sshtest.Key(path)
}

// startStoredHost starts the host that the third home knows as web. Its account's home is /srv/deploy there,
// and the folder that is returned here.
func (r *reader) startStoredHost(deploy sshtest.Account) (home string) {
	account := r.Lab.Add(deploy)
	home = r.Lab.Dir + "/" + account
	r.Lab.Run("sed", "-i", "s|"+home+"|/srv/deploy|; s|"+account+"|deploy|g", r.Lab.Etc+"/passwd", r.Lab.Etc+"/group", r.Lab.Etc+"/shadow")
	key := r.Lab.Path("key")
	r.Lab.Run("cp", string(r.seededKey("host")), key)
	r.Lab.OpenSSH(sshtest.Options{
		Address: web, Port: 22, Keys: []sshtest.Key{sshtest.Key(key)},
		Prepare: r.prepare + "mount -t tmpfs -o mode=755 none /srv; mkdir /srv/deploy; mount --bind " + home + " /srv/deploy",
	})
	return home
}
