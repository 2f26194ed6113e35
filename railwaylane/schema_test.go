package railwaylane

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
)

// operations reads them from the source, so that none can be forgotten.
func operations(t *testing.T) []string {
	source, err := os.ReadFile("operations.go")
	if err != nil {
		t.Fatal(err)
	}
	all := []string{proxiesQuery([]service{{ServiceID: "a"}, {ServiceID: "b"}})}
	for _, match := range regexp.MustCompile("`((?:query|mutation) [^`]*)`").FindAllStringSubmatch(string(source), -1) {
		all = append(all, match[1])
	}
	if len(all) < 11 {
		t.Fatalf("only %d operations were found", len(all))
	}
	return all
}

func TestNoOperationAsksForAVariablesValue(t *testing.T) {
	returnsValues := regexp.MustCompile(`decrypt|variablesFor|\bconfig\b|variables\((?:projectId|environmentId)`)
	for _, operation := range operations(t) {
		if returnsValues.MatchString(operation) {
			t.Error(operation)
		}
	}
}

// An introspected is a type, a field or an argument of an introspection result.
type introspected struct {
	Kind, Name                                           string
	Type, OfType                                         *introspected
	DefaultValue                                         *string
	Fields, InputFields, Args, EnumValues, PossibleTypes []introspected
}

func (i introspected) reference() string {
	switch i.Kind {
	case "NON_NULL":
		return i.OfType.reference() + "!"
	case "LIST":
		return "[" + i.OfType.reference() + "]"
	}
	return i.Name
}

func declarations(items []introspected, between string) string {
	var all []string
	for _, item := range items {
		text := item.Name
		if len(item.Args) > 0 {
			text += "(" + declarations(item.Args, ", ") + ")"
		}
		if item.Type != nil {
			text += ": " + item.Type.reference()
		}
		if item.DefaultValue != nil {
			text += " = " + *item.DefaultValue
		}
		all = append(all, text)
	}
	return strings.Join(all, between)
}

func (i introspected) definition() string {
	switch {
	case strings.HasPrefix(i.Name, "__"), slices.Contains([]string{"String", "Int", "Float", "Boolean", "ID"}, i.Name):
		return ""
	case i.Kind == "SCALAR":
		return "scalar " + i.Name
	case i.Kind == "UNION":
		return "union " + i.Name + " = " + declarations(i.PossibleTypes, " | ")
	}
	keyword := map[string]string{"OBJECT": "type", "INTERFACE": "interface", "INPUT_OBJECT": "input", "ENUM": "enum"}[i.Kind]
	return fmt.Sprintf("%s %s {\n%s\n}", keyword, i.Name, declarations(slices.Concat(i.Fields, i.InputFields, i.EnumValues), "\n"))
}

func TestEveryOperationFitsRailwaysSchema(t *testing.T) {
	path := os.Getenv("RAILWAY_SCHEMA")
	if path == "" {
		t.Skip("opt in with RAILWAY_SCHEMA, the path of src/gql/schema.json from railwayapp/cli")
	}
	var result struct {
		Data struct {
			Schema struct{ Types []introspected } `json:"__schema"`
		}
	}
	if text, err := os.ReadFile(path); err != nil || json.Unmarshal(text, &result) != nil {
		t.Fatalf("%s is no introspection result: %v", path, err)
	}
	var definitions []string
	for _, each := range result.Data.Schema.Types {
		definitions = append(definitions, each.definition())
	}
	schema, err := gqlparser.LoadSchema(&ast.Source{Input: strings.Join(definitions, "\n")})
	if err != nil {
		t.Fatal(err)
	}
	for _, operation := range operations(t) {
		if _, errs := gqlparser.LoadQueryWithRules(schema, operation, nil); len(errs) > 0 {
			t.Errorf("%v\n%s", errs, operation)
		}
	}
	if _, errs := gqlparser.LoadQueryWithRules(schema, `mutation { deploymentRollback(id: "a") { id } }`, nil); len(errs) == 0 {
		t.Error("a wrong operation passes")
	}
}
