package declared

import (
	"cmp"
	"maps"
	"slices"
)

// A Form is the keys that one kind of table takes.
type Form struct {
	Keys    []string            // for a check, the first is its subject
	Choices map[string][]string // of the keys that take one of some words
	// Expects ends the sentence "It expects …", for a check that has no further key.
	Expects string
}

// Grammar lets the readers read empty tables, and notes which keys they ask for.
func Grammar() (checks []Form, waiver Form) {
	known := subjects()
	for _, name := range slices.Sorted(maps.Keys(known)) {
		keys := &reader{known: []string{name}, choices: map[string][]string{}}
		new(Check).readCommon(keys)
		known[name].read(cmp.Or(grammarSamples[name], "a"), keys)
		checks = append(checks, Form{keys.known, keys.choices, known[name].expects})
	}
	keys := &reader{}
	readWaiver(keys, Origin{})
	return checks, Form{Keys: keys.known}
}

// grammarSamples are for the readers that go no further without a valid value.
var grammarSamples = map[string]string{"http": "http://localhost/", "tls": "localhost:443", "file": "/"}
