//go:build linux

package rig

import (
	"context"
	"encoding/json"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/report"
)

// An MCPAgent is the official SDK's client, with the real binary as its server.
type MCPAgent struct {
	*sdk.ClientSession
	T *testing.T

	Mu       sync.Mutex
	Progress []*sdk.ProgressNotificationParams
}

func ConnectAgent(t *testing.T, user *clitest.User, flags ...string) *MCPAgent {
	t.Helper()
	a := &MCPAgent{T: t}
	client := sdk.NewClient(&sdk.Implementation{Name: "test\nagent", Version: "1"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, news *sdk.ProgressNotificationClientRequest) {
			a.Mu.Lock()
			defer a.Mu.Unlock()
			a.Progress = append(a.Progress, news.Params)
		},
	})
	var err error
	if a.ClientSession, err = client.Connect(t.Context(), &sdk.CommandTransport{
		Command: user.Command(append([]string{"mcp"}, flags...)...),
	}, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	return a
}

func (a *MCPAgent) ToolsByName() map[string]*sdk.Tool {
	tools := map[string]*sdk.Tool{}
	for tool, err := range a.Tools(a.T.Context(), nil) {
		if err != nil {
			a.T.Fatal(err)
		}
		tools[tool.Name] = tool
	}
	return tools
}

// Call holds every result to the listed output schema, and returns its text block too.
func (a *MCPAgent) Call(tool, arguments string) (r report.Report, text string) {
	a.T.Helper()
	params := &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}
	params.SetProgressToken(tool)
	result, err := a.CallTool(a.T.Context(), params)
	if err != nil {
		a.T.Fatalf("%s %s: %v", tool, arguments, err)
	}
	var schema jsonschema.Schema
	Recode(a.T, a.ToolsByName()["doctor"].OutputSchema, &schema)
	resolved, err := schema.Resolve(nil)
	if err == nil {
		err = resolved.Validate(result.StructuredContent)
	}
	if Recode(a.T, result.StructuredContent, &r); err != nil || result.IsError == r.OK {
		a.T.Errorf("%s %s: isError %t, %v, for %+v", tool, arguments, result.IsError, err, r)
	}
	return r, result.Content[0].(*sdk.TextContent).Text
}

// Expect wants a code, or with none a pass.
func (a *MCPAgent) Expect(code report.Code, tool, arguments string) report.Report {
	a.T.Helper()
	r, text := a.Call(tool, arguments)
	failure := r.Error
	if failure == nil && len(r.Results) > 0 {
		failure = r.Results[0].Error
	}
	if (failure == nil) != (code == "") || (failure != nil && failure.Code != code) {
		a.T.Fatalf("want %q from %s %s: %s", code, tool, arguments, text)
	}
	return r
}

func Recode(t *testing.T, from, into any) {
	t.Helper()
	encoded, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(encoded, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}
