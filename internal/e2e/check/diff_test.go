//go:build linux

package check

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// withPackage starts a server whose dpkg has one package. Writing to the table changes that.
func withPackage(w rig.World, version string) (server *sshtest.Server, table string) {
	table = w.LabFile(packageRow(version))
	return w.Prepared("mount --bind " + table + " /var/lib/dpkg/status"), table
}

func packageRow(version string) string {
	return "Package: cryptolib\nStatus: install ok installed\nArchitecture: all\nVersion: " + version + "\nMaintainer: x\nDescription: x\n\n"
}

func TestDiffNamesTheFewThatDifferAndNeverCountsAnUnreadHostAsTheSame(t *testing.T) {
	w := rig.NewWorld(t)
	w.OwnNetwork(t) // Other tests' listeners come and go.
	account := w.Lab.Add(sshtest.Account{})
	usual, _ := withPackage(w, "3.0.11")
	odd, _ := withPackage(w, "3.0.7\u202e")
	for i, server := range []*sshtest.Server{usual, odd, usual} {
		w.Register(fmt.Sprint("web", i), account, server.Port, server.Keys[0])
	}
	w.Run("diff", "web0", "web2").Exits(0).Says("SAME: 2 hosts")
	w.Run("diff", "--all").Exits(1).Says("cryptolib  3.0.11 on 2 hosts; 3.0.7", "DIFFERENT: web1, of 3 hosts").Omits("\u202e")
	if found := w.Run("diff", "--all", "--json").Report(); len(found.Diff.Differences) != 1 || found.Results[0].Error != nil {
		t.Errorf("%+v", found)
	}
	w.Register("web1", account, sshtest.FreePort(t), usual.Keys[0])
	w.Run("diff", "--all").Exits(1).Says("CONNECTION REFUSED", "UNKNOWN").Omits("SAME")
	w.Run("diff", "web0", "web1").Exits(1).Says("UNKNOWN: nothing was compared")
	w.Register("web3", account, odd.Port, odd.Keys[0])
	w.Run("diff", "web0", "web1", "web3").Exits(1).Says("3.0.11 on web0; 3.0.7", "1 more could not be compared")
}

func TestDiffSinceShowsWhatChangedAndNoContents(t *testing.T) {
	w := rig.NewWorld(t)
	w.OwnNetwork(t)
	account, config, secret := w.Lab.Add(sshtest.Account{}), w.LabFile("workers 4\n"), w.Lab.Dir+"/.env"
	server, table := withPackage(w, "3.0.11")
	w.Lab.Append(secret, "A=1\n")
	w.Box(account, server, "manifest.secrets=none")
	w.Declare(rig.Check("file", config), rig.Check("file", secret), rig.Check("sysctl", "net.ipv4.ip_forward"))
	w.LockKey(account, strings.NewReplacer())
	w.Run("diff", "--since", "1ms", "--json").Fails(1, report.NoFindings)
	w.Run("diff", "--since", "1ms").Exits(0).Says("UNCHANGED")

	os.WriteFile(table, []byte(packageRow("3.0.7")), 0o644)
	w.Lab.Append(config, "quince\n")
	w.Lab.Append(secret, "B=2\n")
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte("workers 4\nquince\n")))
	w.Run("diff", "--since", "1ms").Exits(1).Says("3.0.11 → 3.0.7 on box", config).Omits("quince", ".env", hash[:8])
	next := w.Run("diff", "--since", "1h", "--json").Exits(1).Result().Error.Next.Command
	w.Run(strings.Fields(next)[1:]...).Omits("NO FINDINGS").Says("CHANGED")
	w.Run("remove", "box").Exits(0)
	if w.Read("state/snapshots/box.json") != "" {
		t.Error("a removed target has snapshots")
	}
}

func TestDiffSaysWhatItDidNotCompare(t *testing.T) {
	w := rig.NewWorld(t)
	w.OwnNetwork(t)
	dir, plain := w.Lab.Dir, w.LabFile("a\n")
	if err := errors.Join(
		os.Mkdir(dir+"/.kube", 0o755), os.WriteFile(dir+"/.kube/config", []byte("a\n"), 0o644),
		os.Symlink(".kube", dir+"/folder"), os.Symlink(strings.Repeat("x/", 100)+"1", dir+"/link"),
	); err != nil {
		t.Fatal(err)
	}
	w.Box(w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{}), "manifest.secrets=none")
	w.Run("diff").Exits(0).Says("Nothing was compared")
	w.Declare(rig.Check("file", plain), rig.Check("file", dir+"/.env"), rig.Check("file", dir+"/folder/config"), rig.Check("file", dir+"/link"))
	w.Run("diff", "--since", "1ms").Exits(1).
		Says("FAIL snapshot", plain, "1 secret file went uncompared", "only the link was compared", "UNKNOWN")

	w.Lab.Append(dir+"/.kube/config", "b\n")
	w.Run("diff", "--since", "1ms").Exits(1).Says("UNKNOWN")
	// The two links are alike as far as they are shown.
	os.Remove(dir + "/link")
	os.Symlink(strings.Repeat("x/", 100)+"2", dir+"/link")
	w.Run("diff", "--since", "1ms").Exits(1).Says("CHANGED")
}

func TestDiffFailsOnAFileThatItCouldNotCompare(t *testing.T) {
	w := rig.NewWorld(t)
	w.OwnNetwork(t)
	closed, plain, dir := w.LabFile("a\n"), w.LabFile("a\n"), w.Lab.Dir
	w.Lab.Run("chmod", "600", closed)
	w.Lab.Append(dir+"/.env", "A=1\n")
	w.Lab.Run("ln", dir+"/.env", dir+"/hard")
	w.Lab.Run("ln", "-s", plain, dir+"/soft")
	w.Box(w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{}), "manifest.secrets=none")
	w.Declare(rig.Check("file", closed))
	w.Run("diff").Exits(1).Says("may not read it", "UNKNOWN")
	w.Declare(rig.Check("file", dir+"/hard"))
	w.Run("diff").Exits(1).Says("it is also the secret file")
	w.Declare(rig.Check("file", closed, "mode", "0600"), rig.Check("file", dir+"/soft"))
	w.Run("diff").Exits(0).Says("not meant to read it")
	w.Lab.Append(plain, "b\n")
	w.Run("diff", "--since", "1ms").Exits(1).Says("CHANGED", dir+"/soft")
}

func TestDiffComparesADeclaredPortWhateverItsNumber(t *testing.T) {
	w := rig.NewWorld(t)
	w.OwnNetwork(t)
	w.Box(w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{}))
	w.Declare("[[check]]\nport = 51820\nprotocol = \"udp\"\n")
	w.Run("diff").Exits(0)
	socket, err := net.ListenPacket("udp", "127.0.0.1:51820")
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	w.Run("diff", "--since", "1ms").Exits(1).Says("51820/udp  none → loopback")
}

func TestADiffOfOneHostFailsIfItsSnapshotIsNotKept(t *testing.T) {
	w := rig.NewWorld(t)
	w.Box(w.Lab.Add(sshtest.Account{}), w.Lab.OpenSSH(sshtest.Options{}))
	w.Write("state/snapshots/parts", "a file in the folder's place")
	w.Run("diff").Says("UNKNOWN").Omits("is kept")
}

func TestEachLoginOfWatchKeepsASnapshot(t *testing.T) {
	w := rig.NewWorld(t)
	w.OwnNetwork(t)
	server, table := withPackage(w, "3.0.11")
	w.Box(w.Lab.Add(sshtest.Account{}), server)
	watch := w.Start("watch")
	testenv.Eventually(t, "there is a snapshot", func() bool { return w.Read("state/snapshots/box.json") != "" })
	watch.Process.Signal(os.Interrupt)
	watch.Reply()
	os.WriteFile(table, []byte(packageRow("3.0.7")), 0o644)
	w.Run("diff", "--since", "1ms").Exits(1).Says("3.0.11 → 3.0.7")
}
