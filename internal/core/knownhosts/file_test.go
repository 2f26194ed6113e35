package knownhosts

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"golang.org/x/crypto/ssh"
	openssh "golang.org/x/crypto/ssh/knownhosts"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

func signer(seed string) ssh.Signer {
	sum := sha256.Sum256([]byte(seed))
	made, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(sum[:]))
	return made
}

func key(seed string) ssh.PublicKey { return signer(seed).PublicKey() }

func spell(key ssh.PublicKey) string { return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) }

func line(names string, key ssh.PublicKey) string { return names + " " + spell(key) + "\n" }

func parse(t testing.TB, text string) *File {
	t.Helper()
	file, err := Parse("known_hosts", []byte(text))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return file
}

func fingerprints(pins []Pin) []string {
	var found []string
	for _, pin := range pins {
		found = append(found, fmt.Sprint(pin.Authority, Describe(pin.Key)))
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestNamesCoverTheHostsTheyShould(t *testing.T) {
	for _, c := range []struct {
		names, host string
		port        int
		covered     bool
	}{
		{"web", "web", 22, true}, {"web", "web", 2222, false}, {"[web]:2222", "web", 22, false}, {"[web]:2222", "web", 2222, true},
		{"[web]:22", "web", 22, true}, {"WEB.Example.com", "web.example.com", 22, true}, {"web", "web2", 22, false},
		{"::1", "::1", 22, true}, {"[::1]", "::1", 22, true}, {"[0:0::1]:2222", "::1", 2222, true}, {"::ffff:10.0.0.1", "10.0.0.1", 22, true},
		{"*.example.com,!db.example.com", "web.example.com", 22, true}, {"*.example.com,!db.example.com", "db.example.com", 22, false},
		{"*.example.com", "web.example.com", 2222, false}, {"[*.example.com]:*", "web.example.com", 2222, true}, {"[*]:22", "web", 2222, false},
		{"!db", "web", 22, false}, {openssh.HashHostname("[::1]:2222"), "::1", 2222, true}, {openssh.HashHostname("web"), "web", 2222, false},
	} {
		if pins := parse(t, line(c.names, key("a"))).Pins(c.host, c.port); len(pins) == 1 != c.covered {
			t.Errorf("%s gives %d pins for %s port %d", c.names, len(pins), c.host, c.port)
		}
	}
}

func TestFilesAsPeopleSaveThemGiveTheSamePins(t *testing.T) {
	clean := line("web", key("a")) + "# old\n" + line("web", key("b")) + line("@revoked *", key("b"))
	wide := func(order binary.AppendByteOrder, text string) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
	for name, text := range map[string]string{
		"BOM": "\uFEFF" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"tabs": strings.ReplaceAll(clean, " ", "\t"), "no-break spaces": strings.ReplaceAll(clean, " ", "\u00A0"),
		"no last newline": strings.TrimSpace(clean), "indented, blank lines": strings.ReplaceAll(clean, "\n", " \n\n  "),
		"capitals": strings.NewReplacer("web ", "WEB ", "@revoked", "@Revoked").Replace(clean), "joined files": strings.Replace(clean, "@", "\uFEFF@", 1),
		"UTF-16LE": wide(binary.LittleEndian, "\uFEFF"+clean), "UTF-16BE": wide(binary.BigEndian, "\uFEFF"+clean),
		"a long comment": strings.Replace(clean, "\n", " "+strings.Repeat("x", 100_000)+"\n", 1),
	} {
		file := parse(t, text)
		if pins := file.Pins("web", 22); len(pins) != 1 || !pins[0].Is(key("a")) || file.revokedAt(key("b")) == 0 {
			t.Errorf("%s: pins %v", name, fingerprints(pins))
		}
	}
}

func TestADamagedLineFailsClosedWithItsNumber(t *testing.T) {
	good := spell(key("a"))
	for damaged, cause := range map[string]string{
		"@revoked * " + good[:len(good)-4]: "damaged", "@revoked * " + good[:len(good)-1]: "cut short", "@revoked " + good + " me@laptop": "missing",
		"@revoke * " + good: "neither", "revoked * " + good: "damaged", "@revoked": "needs", good: "missing",
		"web " + good + "db " + good: "damaged", "web " + good + " notedb " + good: "joined", "web " + good + " note@revoked *": "joined",
		"web ssh-rsa " + strings.Fields(good)[1]: "ssh-ed25519", "web:2222 " + good: "not a host name", "[web]:99999 " + good: "not a host name",
		"web,,db " + good: "not a host name", "me@web " + good: "not a host name", "|1|AAAA|AAAA " + good: "not a host name", "<<<<<<< HEAD": "needs",
	} {
		file, err := Parse("known_hosts", []byte("web "+good+"\r\n\r\n"+damaged+"\r\n"))
		if file != nil || !fault.Is(err, report.ConfigInvalid) || !strings.Contains(err.Error(), "known_hosts:3:") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want %q", damaged, err, cause)
		}
	}
}

func TestLinesWithoutAKeyNeedNoMemoryOfTheirOwn(t *testing.T) {
	for _, filler := range []string{"\n", " \n", "#\n"} {
		data := []byte(strings.Repeat(filler, 1<<20) + line("web", key("a")))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		file, err := Parse("known_hosts", data)
		runtime.ReadMemStats(&after)
		if err != nil || len(file.Pins("web", 22)) != 1 {
			t.Fatalf("the pin after lines of %q was not read: %v", filler, err)
		}
		// Decoding makes one copy of the text, and the file keeps another.
		if used := int(after.TotalAlloc - before.TotalAlloc); used > len(data)*9/4 {
			t.Errorf("%d bytes in lines of %q took %d bytes to parse", len(data), filler, used)
		}
	}
}

// Only the loss of the marker itself can go unnoticed.
func TestCuttingARevocationNeverRestoresTrust(t *testing.T) {
	pin, revocation := line("web", key("a")), strings.TrimSpace(line("@revoked *", key("a")))
	for from := range len(revocation) {
		for to := from + 1; to <= len(revocation) && to-from < len(revocation); to++ {
			damaged := revocation[:from] + revocation[to:]
			if file, err := Parse("", []byte(pin+damaged)); err == nil && len(file.Pins("web", 22)) > 0 && strings.HasPrefix(damaged, "@") {
				t.Fatalf("%q lets the key in", damaged)
			}
		}
	}
}

var randomHosts = []targets.Target{
	{Host: "a.example.com", Port: 22}, {Host: "b.example.com", Port: 22}, {Host: "a.example.com", Port: 2222}, {Host: "ab", Port: 22},
	{Host: "10.0.0.1", Port: 22}, {Host: "10.0.0.11", Port: 22}, {Host: "2001:db8::1", Port: 22}, {Host: "2001:db8::1", Port: 2222},
}

func randomFile(random *rand.Rand) string {
	pool := []string{"*", "*.example.com", "?.example.com", "a*", "10.0.0.?", "[*]:2222", "[a.*]:*", "[*]:22", "2001:db8::*", "A.Example.COM"}
	for _, host := range randomHosts {
		pool = append(pool, addressOf(host.Host, host.Port))
	}
	var text strings.Builder
	for i := range 1 + random.IntN(8) {
		var names []string
		if random.IntN(4) == 0 {
			names = strings.Fields("c d e f g h i j")
		}
		for range 1 + random.IntN(3) {
			names = append(names, []string{"", "", "", "!"}[random.IntN(4)]+pool[random.IntN(len(pool))])
		}
		if host := randomHosts[random.IntN(len(randomHosts))]; random.IntN(4) == 0 {
			names = []string{openssh.HashHostname(addressOf(host.Host, host.Port))}
		}
		text.WriteString([]string{"", "", " ", "@cert-authority ", "# "}[random.IntN(5)] + line(strings.Join(names, ","), key(fmt.Sprint(i))))
	}
	return text.String()
}

func TestLookUpsAgreeWithSSHKeygen(t *testing.T) {
	keygen, path := testenv.Need(t, "ssh-keygen", "openssh-client"), filepath.Join(t.TempDir(), "known_hosts")
	random, matches := rand.New(rand.NewPCG(1, 2)), 0
	for range 25 {
		text := randomFile(random)
		os.WriteFile(path, []byte(text), 0o600)
		for _, host := range randomHosts {
			found, _ := exec.Command(keygen, "-q", "-F", addressOf(host.Host, host.Port), "-f", path).Output()
			var theirs []Pin
			for {
				marker, _, key, _, rest, err := ssh.ParseKnownHosts(found)
				if err != nil {
					break
				}
				theirs, found, matches = append(theirs, Pin{Key: key, Authority: marker == "cert-authority"}), rest, matches+1
			}
			if ours := fingerprints(parse(t, text).Pins(host.Host, host.Port)); !slices.Equal(ours, fingerprints(theirs)) {
				t.Fatalf("for %s port %d we find %v, and ssh-keygen %v, in:\n%s", host.Host, host.Port, ours, fingerprints(theirs), text)
			}
		}
	}
	if matches < 50 {
		t.Errorf("only %d matches were compared", matches)
	}
}

// checkEdits holds for any file that parses.
func checkEdits(t *testing.T, file *File, host targets.Target) {
	t.Helper()
	pin := Pin{Key: key("new"), Unverified: true, Date: time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC)}
	edited := parse(t, string(file.Without(host.Host, host.Port, func(Pin) bool { return true }))+pin.Line(host.Host, host.Port))
	own := slices.DeleteFunc(edited.Pins(host.Host, host.Port), func(pin Pin) bool { return pin.Authority })
	if !reflect.DeepEqual(own, []Pin{pin}) || len(edited.revoked) != len(file.revoked) {
		t.Fatalf("replacing the pins of %v left %v in %q", host.Host, own, edited.text)
	}
	surveyed, _, _ := file.Survey(t.Context(), randomHosts)
	for i, other := range randomHosts {
		before := fingerprints(file.Pins(other.Host, other.Port))
		if !slices.Equal(before, fingerprints(surveyed[i])) {
			t.Fatalf("Survey and Pins differ on %s in %q", other.Host, file.text)
		}
		if (other.Host != host.Host || other.Port != host.Port) && !slices.Equal(before, fingerprints(edited.Pins(other.Host, other.Port))) {
			t.Fatalf("replacing the pins of %s changed those of %s: %q", host.Host, other.Host, edited.text)
		}
	}
}

func TestReplacingPinsLeavesOnlyTheNewOneAndTouchesNoOtherHost(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		text := randomFile(random) + line("@revoked *", key("2"))
		file := parse(t, text)
		if kept := file.Without("ab", 22, func(Pin) bool { return false }); !bytes.Equal(kept, []byte(text)) {
			t.Fatalf("dropping nothing changed the file:\n%s", kept)
		}
		checkEdits(t, file, randomHosts[random.IntN(len(randomHosts))])
	}
}

func FuzzParse(f *testing.F) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 8 {
		f.Add([]byte(randomFile(random) + line("@revoked ab", key("1"))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := Parse("known_hosts", data); err == nil {
			checkEdits(t, file, randomHosts[len(data)%len(randomHosts)])
		} else if !fault.Is(err, report.ConfigInvalid) {
			t.Fatal(err)
		}
	})
}
