package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/importer/sshconfig"
)

const (
	sparkTargets = "ssh_targets.json"
	sparkKeys    = "ssh_known_hosts"
)

type sparkTarget struct {
	Host         string      `json:"host"`
	User         string      `json:"user"`
	Port         json.Number `json:"port"`
	IdentityFile string      `json:"identity_file"`
	Workspace    string      `json:"remote_workspace"`
	KeyStatus    string      `json:"host_key_status"`
	Fingerprint  string      `json:"host_key_fingerprint"`
}

func (s *Source) readSpark(local sshconfig.Local) error {
	s.Path = cmp.Or(s.Path, inHome(local, ".spark/config/"+sparkTargets))
	if info, err := os.Stat(s.Path); err == nil && info.IsDir() {
		s.Path = filepath.Join(s.Path, sparkTargets)
	}
	text, err := textfile.Load(s.Path, 16<<20)
	if err != nil {
		return err
	}
	if err := s.parseSpark([]byte(text)); err != nil {
		return err
	}
	keys := filepath.Join(filepath.Dir(s.Path), sparkKeys)
	if _, err := os.Lstat(keys); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	s.sparkKeys, err = s.readKeys(keys)
	return err
}

func (s *Source) parseSpark(text []byte) error {
	whole := textfile.Place{Path: s.Path}
	var file struct {
		Version json.Number                `json:"schema_version"`
		Targets map[string]json.RawMessage `json:"targets"`
	}
	err := json.Unmarshal(text, &file)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case malformed:
		line := textfile.LineAt(text, max(int(syntax.Offset)-1, 0))
		return textfile.Place{Path: s.Path, Line: line}.Errorf("not valid JSON: %v", err)
	case file.Version != "" && file.Version != "1" && file.Version != "1.0":
		return whole.Errorf("its schema_version is %s, but only 1 can be imported", file.Version)
	case err != nil || file.Version == "" || file.Targets == nil:
		return whole.Errorf(`this is not Spark's %s, which is {"schema_version": 1, "targets": {NAME: {…}}}`,
			sparkTargets)
	}
	// A map has lost the order, the lines, and any name that is given twice.
	for _, part := range membersOf(member{value: text, line: 1}) {
		if strings.EqualFold(part.key, "targets") {
			for _, entry := range membersOf(part) {
				s.hosts = append(s.hosts, s.sparkHost(entry, textfile.Place{Path: s.Path, Line: entry.line}))
			}
		}
	}
	return nil
}

// A member is a key of a JSON object, its value, and the line on which that starts.
type member struct {
	key   string
	value json.RawMessage
	line  int
}

// membersOf lists a value that is known to be valid JSON. Anything but an object has none.
func membersOf(object member) []member {
	text := string(object.value)
	decoder := json.NewDecoder(strings.NewReader(text))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil
	}
	var members []member
	line, counted := object.line, 0
	for decoder.More() {
		var m member
		token, _ := decoder.Token()
		if m.key, _ = token.(string); decoder.Decode(&m.value) != nil {
			break
		}
		start := int(decoder.InputOffset()) - len(m.value)
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		m.line = line
		members = append(members, m)
	}
	return members
}

func (s *Source) sparkHost(entry member, place textfile.Place) *host {
	h := &host{name: entry.key, place: place}
	var target sparkTarget
	err := json.Unmarshal(entry.value, &target)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		h.skipf("its %s must not be a JSON %s", cmp.Or(wrong.Field, "entry"), wrong.Value)
	} else if err != nil {
		h.skipf("its port must be a number")
	}
	given := map[string]bool{}
	for _, field := range membersOf(entry) {
		key := strings.ToLower(field.key)
		if given[key] {
			h.skipf("line %d gives its %q a second time", field.line, field.key)
		}
		given[key] = true
	}
	h.address = strings.TrimSpace(target.Host)
	h.user = strings.TrimSpace(target.User)
	h.workspace = strings.TrimSpace(target.Workspace)
	h.port = cmp.Or(strings.TrimSuffix(target.Port.String(), ".0"), "22")
	if key := strings.TrimSpace(target.IdentityFile); key != "" {
		s.useKeys(h, key)
	}
	if strings.EqualFold(strings.TrimSpace(target.KeyStatus), "trusted") {
		if h.fingerprint, err = knownhosts.ParseFingerprint(target.Fingerprint); err != nil {
			h.warnf("Spark trusts its host key, but host_key_fingerprint is not a SHA256 fingerprint")
		}
	}
	return h
}
