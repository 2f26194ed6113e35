package cli

import (
	"encoding/json"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/spark-remote/spark-remote/internal/cli/schema"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/internal/watch"
	"github.com/spark-remote/spark-remote/report"
)

func TestTheSchemasAreCurrent(t *testing.T) {
	plain := schema.For[report.Report]()
	for name, described := range map[string]*jsonschema.Schema{
		"report": plain, "gate-verdict": schema.For[gate.Verdict](),
		"audit": schema.For[auditDocument](), "authorize": schema.For[authorizeDocument](), "demo": schema.For[demoDocument](),
		"gate": schema.For[gateDocument](), "import": schema.For[importDocument](), "probe": schema.For[catalogueDocument](),
		"agent": schema.For[agentDocument](), "bundle": schema.For[bundleDocument](), "watch-event": schema.For[watch.Event](),
		"profile": schema.For[profileDocument](), "learn": schema.For[learnDocument](),
		"secret": schema.For[secretDocument](), "show": schema.For[showDocument](), "version": schema.For[versionDocument](),
	} {
		file := *described
		file.Schema, file.Title = "https://json-schema.org/draft/2020-12/schema", "spark-remote "+name
		if name != "report" && described.Properties["results"] != nil {
			// Its own fields are absent when the command fails, and the report's are described once.
			file.AllOf, file.Required, file.PropertyOrder = []*jsonschema.Schema{{Ref: "report.json"}}, nil, nil
			for field := range plain.Properties {
				delete(file.Properties, field)
			}
		}
		text, err := json.MarshalIndent(&file, "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		testenv.Golden(t, "../../schemas/"+name+".json", append(text, '\n'))
	}
}
