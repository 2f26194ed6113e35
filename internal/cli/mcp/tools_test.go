package mcp

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestTheToolsArePinned(t *testing.T) {
	testenv.Golden(t, "../../../schemas/mcp-tools.json", Surface())
	testenv.Golden(t, "../../../schemas/mcp-tools.json.sha256", []byte(ToolsHash()+"  mcp-tools.json\n"))
}
