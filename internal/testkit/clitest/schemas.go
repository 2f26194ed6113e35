package clitest

import (
	"encoding/json"
	"net/url"
	"os"
	"path"
	"path/filepath"

	"github.com/google/jsonschema-go/jsonschema"
)

// Tests start in their package's folder, and may leave it later.
var startFolder, _ = os.Getwd()

func schemaFile(name string) string {
	root := startFolder
	for root != filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
		root = filepath.Dir(root)
	}
	return filepath.Join(root, "schemas", name)
}

func loadSchema(address *url.URL) (*jsonschema.Schema, error) {
	data, err := os.ReadFile(schemaFile(path.Base(address.Path)))
	if err != nil {
		return nil, err
	}
	var loaded jsonschema.Schema
	return &loaded, json.Unmarshal(data, &loaded)
}

// Validate holds JSON against the published schema of that name, or else against the plain report's.
func Validate(name, text string) error {
	address := &url.URL{Scheme: "file", Path: "/" + name + ".json"}
	if _, err := os.Stat(schemaFile(name + ".json")); err != nil {
		address.Path = "/report.json"
	}
	loaded, err := loadSchema(address)
	if err != nil {
		return err
	}
	resolved, err := loaded.Resolve(&jsonschema.ResolveOptions{BaseURI: address.String(), Loader: loadSchema})
	if err != nil {
		return err
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return err
	}
	return resolved.Validate(value)
}
