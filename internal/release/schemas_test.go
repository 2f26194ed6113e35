package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/pelletier/go-toml/v2"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestTheFileSchemasAreCurrentAndFitTheManualsExamples(t *testing.T) {
	schemas := map[string]*jsonschema.Resolved{}
	for _, made := range fileSchemas() {
		testenv.Golden(t, "../../schemas/files/"+made.path, made.data)
		var schema jsonschema.Schema
		must(json.Unmarshal(made.data, &schema))
		resolved, err := schema.Resolve(nil)
		must(err)
		schemas[strings.TrimSuffix(made.path, ".json")] = resolved
	}
	fits := func(text string) (kinds []string) {
		var parsed, plain map[string]any
		must(toml.Unmarshal([]byte(text), &parsed))
		encoded, _ := json.Marshal(parsed)
		must(json.Unmarshal(encoded, &plain))
		for kind, schema := range schemas {
			if schema.Validate(plain) == nil {
				kinds = append(kinds, kind)
			}
		}
		return kinds
	}
	pages, _ := filepath.Glob("../../docs/*.md")
	profiles, _ := filepath.Glob("../inventory/builtin/*.toml")
	var examples []string
	for _, path := range append(pages, profiles...) {
		text, _ := os.ReadFile(path)
		if filepath.Ext(path) == ".toml" {
			examples = append(examples, string(text))
		}
		for _, block := range regexp.MustCompile("(?s)```toml\n(version = 1.*?)```").FindAllStringSubmatch(string(text), -1) {
			examples = append(examples, block[1])
		}
	}
	for _, example := range examples {
		if len(fits(example)) == 0 {
			t.Errorf("no schema takes:\n%s", example)
		}
	}
	if len(examples) < 6 {
		t.Errorf("only %d examples", len(examples))
	}
	for _, wrong := range []string{"hots = 'a'", "port = '22'", "backend = 'ftp'", "[manifest]\nnetwork = 'maybe'", "[[check]]\nport = 1\nmode = '0644'"} {
		if kinds := fits("version = 1\n" + wrong); len(kinds) > 0 {
			t.Errorf("%q passes as %s", wrong, kinds)
		}
	}
}
