package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

const (
	hello = `{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"raw","version":"1"}}}`
	ping  = `{"jsonrpc":"2.0","id":"alive","method":"ping"}`
)

type reply struct {
	JSONRPC string
	ID      json.RawMessage
	Result  json.RawMessage
	Error   struct{ Code int }
}

// A rawClient shares no code with the server.
type rawClient struct {
	t       testing.TB
	in      *io.PipeWriter
	replies *bufio.Reader
}

func serveRaw(t testing.TB) rawClient {
	requests, in := io.Pipe()
	replies, out := io.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	options, done := Options{Engine: engine.Options{Home: state.Home{Dir: t.TempDir()}}}, make(chan error)
	go func() { done <- Serve(ctx, options, requests, out) }()
	t.Cleanup(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
		in.Close()
		replies.Close()
	})
	return rawClient{t, in, bufio.NewReader(replies)}
}

func (c rawClient) ask(lines string) reply {
	go fmt.Fprintln(c.in, lines)
	return c.next()
}

func (c rawClient) next() (got reply) {
	line, err := c.replies.ReadBytes('\n')
	if err != nil || json.Unmarshal(line, &got) != nil || got.JSONRPC != "2.0" {
		c.t.Fatalf("not protocol: %.200q (%v)", line, err)
	}
	return got
}

func TestBadRequestsGetAnErrorAndTheServerLivesOn(t *testing.T) {
	client := serveRaw(t)
	if early := client.ask(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`); early.Error.Code != -32600 {
		t.Errorf("before initialize: %+v", early)
	}
	client.ask(hello)
	huge := `"method":"tools/call","params":{"id":9,"name":"` + strings.Repeat("x", 3*maxRequest) + `"}`
	for _, test := range []struct {
		line, id string
		code     int
	}{
		{"not json", "", -32700},
		{`{"jsonrpc":"2.0","id":1,"method":`, "", -32700},
		{ping + ping, "", -32700},
		{"\xff\xfe{\x00}\x00", "", -32700},
		{strings.Repeat("[", 500_000), "", -32700},
		{"null", "", -32600},
		{"[]", "", -32600},
		{"[" + ping + "]", "", -32600},
		{"{}", "", -32600},
		{`{"jsonrpc":"2.0","id":1}`, "1", -32600},
		{`{"jsonrpc":"1.0","id":"a","method":"ping"}`, `"a"`, -32600},
		{`{"jsonrpc":"2.0","id":2,"method":7}`, "2", -32600},
		{`{"jsonrpc":"2.0","id":{"id":3},"method":"ping"}`, "", -32600},
		{`{"jsonrpc":"2.0","id":4,` + huge + `}`, "4", -32600},
		{`{` + huge + `,"jsonrpc":"2.0","id":5}`, "5", -32600},
		{`{` + huge + `}`, "", -32600},
		{`{"jsonrpc":"2.0","id":6,"method":"shell/run"}`, "6", -32601},
		{`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"shell"}}`, "7", -32602},
		{`{"jsonrpc":"2.0","id":8,"method":"tools/call","params":7}`, "8", -32602},
		{`{"jsonrpc":"2.0","id":9,"method":"tools/call","params":null}`, "9", -32600},
		{`{"jsonrpc":"2.0","id":10,"method":"tools/list","params":{"cursor":"nonsense"}}`, "10", -32602},
		{hello, `"hello"`, -32600},
	} {
		if got := client.ask(test.line); got.Error.Code != test.code || string(got.ID) != test.id {
			t.Errorf("%.80q: got error %d for id %s, want %d for %s", test.line, got.Error.Code, got.ID, test.code, test.id)
		}
	}
	// None of these has a reply, so the next one is the ping's.
	for _, before := range []string{
		"\n \t\r\n", "\uFEFF", `{"jsonrpc":"2.0","method":"unknown"}` + "\r\n", `{"jsonrpc":"2.0","id":1,"result":{}}` + "\n",
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":{}}}` + "\n",
		`{"jsonrpc":"2.0","method":"notifications/progress"}` + "\n",
	} {
		if got := client.ask(before + ping); string(got.ID) != `"alive"` || got.Result == nil {
			t.Errorf("after %q: %+v", before, got)
		}
	}
}

func TestARequestOfExactlyTheLimitIsRead(t *testing.T) {
	client := serveRaw(t)
	padded := ping + strings.Repeat(" ", maxRequest-len(ping))
	if fits, over := client.ask(padded), client.ask(padded+" "); fits.Result == nil || over.Error.Code != -32600 {
		t.Errorf("at the limit %+v, past it %+v", fits, over)
	}
}

func TestPendingRequestsAreBoundedAndDistinct(t *testing.T) {
	l := newLines(nil, nil)
	admitted := func(id int) bool {
		message, _ := l.admit(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":"ping"}`, id), 0)
		return message != nil
	}
	for id := range maxPending {
		if !admitted(id) || admitted(id) {
			t.Fatalf("request %d was not admitted exactly once", id)
		}
	}
	if admitted(maxPending) {
		t.Error("admitted one past the limit")
	}
}

// Whatever it is sent, the server speaks only protocol, and answers the next request.
func FuzzRequests(f *testing.F) {
	for _, seed := range []string{
		hello, "[]", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"probe","arguments":{"id":"doctor","targets":["a"]},"_meta":{"progressToken":1}}}`,
		`{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`,
		`{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{}}`, `{"jsonrpc":"2.0","id":1,"method":"completion/complete","params":{}}`,
		`{"jsonrpc":"2.0","id":1,"method":"logging/setLevel","params":null}`, `{"jsonrpc":"2.0","id":1,"method":"resources/subscribe","params":{}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		client := serveRaw(t)
		client.ask(hello)
		for got := client.ask(string(bytes.ReplaceAll(line, []byte("alive"), nil)) + "\n" + ping); string(got.ID) != `"alive"`; {
			got = client.next()
		}
	})
}

func TestABatchIsAnsweredInTheVersionThatHasThem(t *testing.T) {
	client := serveRaw(t)
	client.ask(strings.Replace(hello, "2025-06-18", batchVersion, 1))
	go fmt.Fprintln(client.in, `[{"jsonrpc":"2.0","method":"notifications/initialized"},`+ping+`,7,{"jsonrpc":"2.0","id":2,"method":"tools/list"}]`)
	line, _ := client.replies.ReadBytes('\n')
	var replies []reply
	json.Unmarshal(line, &replies)
	codes := map[string]int{}
	for _, got := range replies {
		codes[string(got.ID)] = got.Error.Code
	}
	if len(replies) != 3 || codes[`"alive"`] != 0 || codes["2"] != 0 || codes["null"]+codes[""] != -32600 {
		t.Errorf("got %.300s", line)
	}
	if got := client.ask("[]"); got.Error.Code != -32600 {
		t.Errorf("an empty batch: %+v", got)
	}
}

func TestEachRequestOfASessionlessClientNamesAKnownVersion(t *testing.T) {
	client := serveRaw(t)
	list := func(version string) string {
		const form = `{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":` +
			`{"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{}}}}`
		return fmt.Sprintf(form, version)
	}
	for _, step := range []struct {
		line string
		code int
	}{
		{list("1999-01-01"), -32022},
		{list("2026-07-28"), 0},
		{list("1999-01-01"), -32022},
		{list("2099-01-01"), -32022},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, -32602},
		{list("2026-07-28"), 0},
	} {
		if got := client.ask(step.line); got.Error.Code != step.code {
			t.Errorf("%s: got the code %d, want %d", step.line, got.Error.Code, step.code)
		}
	}
}
