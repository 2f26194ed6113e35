// Package schema derives the JSON Schemas of our output from the types that are
// printed, so that the two can't drift apart.
package schema

import (
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/report"
)

// For describes the JSON form of T. Later releases add fields and values, so
// every object is open, and known values are examples and not an enum.
func For[T any]() *jsonschema.Schema {
	derived, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[report.Mode](): word("Whether the command may change its targets.",
			report.ReadOnly, report.DryRun, report.Mutating),
		reflect.TypeFor[report.Status](): word("Treat an unknown status as a failure.",
			report.Pass, report.Warn, report.Fail, report.Refused, report.Skip),
		reflect.TypeFor[report.Source](): word("One end of the connection.", report.Client, report.Target),
		reflect.TypeFor[report.Cleanup](): word("Whether all that was created was seen to be gone.",
			report.Confirmed, report.Unconfirmed),
		reflect.TypeFor[report.Code](): word("The stable name of a cause. Treat an unknown code as a failure.",
			report.HostKeyChanged, report.DoctorStale),
		reflect.TypeFor[capability.Decision](): word("Treat an unknown decision as deny.",
			capability.Allow, capability.Ask, capability.Deny),
	}})
	if err != nil {
		panic(err) // T is one of our own types, and holds something that JSON can't
	}
	open(derived)
	return derived
}

func word[T ~string](description string, known ...T) *jsonschema.Schema {
	described := &jsonschema.Schema{Type: "string", Description: description}
	for _, value := range known {
		described.Examples = append(described.Examples, value)
	}
	return described
}

// open also takes null out of the types: we leave a field out, or print an empty list.
func open(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	types := slices.DeleteFunc(slices.Clone(s.Types), func(name string) bool { return name == "null" })
	if len(types) == 1 {
		s.Type, s.Types = types[0], nil
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil {
		s.AdditionalProperties = nil
	}
	open(s.Items)
	open(s.AdditionalProperties)
	for _, property := range s.Properties {
		open(property)
	}
}
