package main

import (
	"encoding"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/deploy"
	"github.com/spark-remote/spark-remote/targets"
)

// fileSchemas describe the files that people edit, for their editors. They come from the types that the
// parser fills. The parser checks more, such as ranges and which keys fit a backend.
func fileSchemas() []file {
	target := withDeclarations(schemaOf(reflect.TypeFor[targets.Target]()))
	addChoices(target, "backend")
	for axis := range target.Properties["manifest"].Properties {
		addChoices(target.Properties["manifest"], "manifest."+axis)
	}
	profile := closedObject()
	for _, key := range []string{"version", "use", "logs", "expect", "check", "waive"} {
		profile.Properties[key] = target.Properties[key]
	}
	var files []file
	for _, each := range []struct {
		name   string
		schema *jsonschema.Schema
	}{
		{"app", schemaOf(reflect.TypeFor[deploy.App]())}, {"policy", schemaOf(reflect.TypeFor[policy.Policy]())},
		{"profile", profile}, {"target", target},
	} {
		each.schema.Schema, each.schema.Title = "http://json-schema.org/draft-07/schema#", "spark-remote "+each.name
		if each.name != "policy" {
			each.schema.Required = []string{"version"}
		}
		text, err := json.MarshalIndent(each.schema, "", "  ")
		must(err)
		files = append(files, file{path: each.name + ".json", data: append(text, '\n')})
	}
	return files
}

func closedObject() *jsonschema.Schema {
	return &jsonschema.Schema{
		Type:                 "object",
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
}

func schemaOf(t reflect.Type) *jsonschema.Schema {
	isText := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	switch kind := t.Kind(); {
	case isText, kind == reflect.String:
		return &jsonschema.Schema{Type: "string"}
	case kind == reflect.Pointer:
		return schemaOf(t.Elem())
	case kind == reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case kind == reflect.Float64:
		return &jsonschema.Schema{Type: "number"}
	case kind == reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: schemaOf(t.Elem())}
	case kind == reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: schemaOf(t.Elem())}
	case kind != reflect.Struct:
		return &jsonschema.Schema{Type: "integer"}
	}
	table := closedObject()
	for field := range t.Fields() {
		if key := field.Tag.Get("toml"); key != "" && key != "-" {
			table.Properties[key] = schemaOf(field.Type)
		}
	}
	return table
}

var listedChoices = regexp.MustCompile(`must be one of: (.*)`)

// addChoices learns a key's values from the parser's answer to a wrong one.
func addChoices(table *jsonschema.Schema, key string) {
	_, err := targets.Parse("a.toml", []byte("version = 1\n"+key+" = 'wrong'\n"))
	name := key[strings.LastIndexByte(key, '.')+1:]
	for choice := range strings.SplitSeq(listedChoices.FindStringSubmatch(err.Error())[1], ", ") {
		table.Properties[name].Enum = append(table.Properties[name].Enum, choice)
	}
}

func withDeclarations(document *jsonschema.Schema) *jsonschema.Schema {
	checks, waiver := declared.Grammar()
	var subjects []*jsonschema.Schema
	for _, form := range checks {
		subjects = append(subjects, tableOf(form, form.Keys[:1]))
	}
	document.Properties["check"] = &jsonschema.Schema{Type: "array", Items: &jsonschema.Schema{AnyOf: subjects}}
	document.Properties["waive"] = &jsonschema.Schema{Type: "array", Items: tableOf(waiver, waiver.Keys)}
	return document
}

// tableOf leaves the values open, since a check takes a number with or without quotes,
// and one value in place of a list.
func tableOf(form declared.Form, required []string) *jsonschema.Schema {
	table := closedObject()
	table.Required = required
	for _, key := range form.Keys {
		value := &jsonschema.Schema{Types: []string{"string", "number", "boolean", "array"}}
		if choices := form.Choices[key]; slices.Contains(choices, "true") {
			value = &jsonschema.Schema{Types: []string{"boolean", "string"}}
		} else {
			for _, choice := range choices {
				value.Examples = append(value.Examples, choice)
			}
		}
		table.Properties[key] = value
	}
	return table
}
