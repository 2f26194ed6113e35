package gate

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/capability"
)

func TestARequestThatCouldBeReadTwoWaysIsRefused(t *testing.T) {
	for line, want := range map[string]string{
		"": "empty", "null": "one JSON object", `[{"tool": "read"}]`: "one JSON object", `{"tool": "read", "path": "a"} {}`: "one JSON object",
		`{"tool": "read", "path": "a", "path": "b"}`:       "twice",
		`{"tool": "read", "path": "a", "p\u0061th": "b"}`:  "twice",
		`{"tool": "code", "source": "a", "ſource": "b"}`:   "twice",
		`{"tool": "read", "PATH": "a"}`:                    "lower case",
		`{"tool": "read", "path": "a", "command": "MARK"}`: "only these keys",
		`{"tool": "read", "path": "a", "MARK": "file"}`:    "only these keys",
		`{"tool": "MARK"}`:                                 `"tool" must be`, `{"tool": "shell", "command": null}`: `needs "command"`, `{"tool": "shell", "command": ["ls"]}`: "wrong type",
		`{"tool": "write", "path": "a", "bytes": 1e30}`: "wrong type or size", `{"tool": "read", "path": "a\u0000"}`: "control character",
		`{"tool": "read", "path": "a", "provenance": "MARK"}`: "must be one of", `{"tool": "read", "path": "a", "labels": ["MARK"]}`: "may hold only",
		`{"tool": "read", "path": "a", "run": "\u001b[2J"}`: "printable", "{\"tool\": \"read\", \"path\": \"\xff\"}": "UTF-8",
		`{"tool": "read", "path": "` + strings.Repeat("a", MaxRequest) + `"}`: "1 MiB",
	} {
		if _, err := ParseRequest([]byte(line)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "MARK") {
			t.Errorf("%.60s: %v", line, err)
		}
	}
	if _, err := ParseRequest([]byte("\ufeff" + read("a") + " \r")); err != nil {
		t.Error(err)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(`{"tool": "fetch", "url": "a", "method": "PUT", "run": "r", "provenance": "user", "labels": ["deploy"], "seconds": 1.5}`)
	f.Add(`{"tool": "code", "language": "python", "source": "a", "Source": "b"}`)
	f.Fuzz(func(t *testing.T, line string) {
		request, err := ParseRequest([]byte(line))
		if err != nil {
			return
		}
		again, _ := json.Marshal(request)
		if len(request.Labels) == 0 {
			request.Labels = nil
		}
		if second, err := ParseRequest(again); err != nil || !reflect.DeepEqual(request, second) {
			t.Fatalf("%+v came back as %+v, %v", request, second, err)
		}
	})
}

// Whatever comes after it, a tripwire on a line of its own is seen, or the script is refused whole.
func FuzzShell(f *testing.F) {
	for _, command := range append(commands(f, "allowed.txt"), commands(f, "stopped.txt")...) {
		f.Add(command)
	}
	s := newDesk(f).session("", Options{})
	f.Fuzz(func(t *testing.T, script string) {
		if got := s.review(Request{Tool: "shell", Command: "sudo ls\n" + script}).verdict(); got.Decision != capability.Deny {
			t.Fatalf("%+v", got)
		}
	})
}

func TestInputPastALimitIsRefusedQuickly(t *testing.T) {
	d := newDesk(t)
	s := d.session("", Options{})
	doubling := "a=xxxxxxxxxxxxxxxx; " + strings.Repeat("a=$a$a; ", 60)
	var calls strings.Builder
	for i := range 40 {
		fmt.Fprintf(&calls, "f%d() { f%d; f%d; }; ", i, i+1, i+1)
	}
	for _, command := range []string{
		strings.Repeat("(", 200_000), strings.Repeat("echo $(", 101) + "ls" + strings.Repeat(")", 101), strings.Repeat("nice ", 5000) + "ls",
		strings.Repeat("eval ", 5000) + "ls", doubling, calls.String() + "f0", "echo " + strings.Repeat("{a,b}", 40), "echo 'sh x' > x; sh x", "ls \x00",
	} {
		if got := s.Answer(t.Context(), d.request(command, "")); got.Decision == capability.Allow {
			t.Errorf("%.40s: %+v", command, got)
		}
	}
	d.want(s, "", strings.Repeat("echo $(", 20)+"ls"+strings.Repeat(")", 20), "ordinary", strings.Repeat("ls a; ", 1000), "ordinary")
}

// Each of these once took time that grew with the square of its length, which would now be minutes.
func TestALongRequestIsAnsweredInTime(t *testing.T) {
	s := newDesk(t).session("", Options{})
	many := func(text string) string { return strings.Repeat(text, 200_000/len(text)) }
	some := func(text string) string { return strings.Repeat(text, 10_000) }
	requests := []Request{
		{Tool: "code", Language: "python", Source: many("#\n") + "import " + many("import,")},
		{Tool: "code", Language: "js", Source: many("//\n") + many("a from'x' ")},
	}
	for _, command := range []string{
		"sed '" + many("b;") + "'", "cp " + some("-t a b "), "make " + some("-C a "), "make " + many("=./"), "cat " + many("**/"), some("cd a && ") + "ls",
		"echo " + some("a ") + "| xargs -I{} cat " + some("b "), "echo '" + many("a;") + "' > a.py; " + some("python3 a.py; "),
		"for i in {1..9000}; do sqlite3 a " + many("x") + "; done", "cd " + many("a") + " && cat " + some("a "), "scp " + some("ab:c -a "),
	} {
		requests = append(requests, Request{Tool: "shell", Command: command})
	}
	for _, request := range requests {
		start := time.Now()
		s.review(request)
		if time.Since(start) > 20*time.Second { // room for the race detector on a busy machine
			t.Errorf("%.40s took %v", request.Command+request.Source, time.Since(start))
		}
	}
}

func TestABugDeniesOneCall(t *testing.T) {
	d := newDesk(t)
	s := d.session(`gate.deploy.targets = ["web"]`, Options{Fresh: func(string) error { panic("a bug") }})
	d.want(s, "r", "terraform apply", "gate-broken", "ls", "ordinary")
}

func BenchmarkDecision(b *testing.B) {
	d := newDesk(b)
	s := d.session(`gate.caps = {calls = 1000000000, time = "24h"}`, Options{})
	everyday := commands(b, "allowed.txt")
	for name, run := range map[string]string{"alone": "", "in a run": "r"} {
		var lines [][]byte
		for _, command := range everyday {
			lines = append(lines, d.request(command, run))
		}
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if got := s.Answer(b.Context(), lines[i%len(lines)]); got.Decision != capability.Allow {
					b.Fatal(got)
				}
			}
		})
	}
}
