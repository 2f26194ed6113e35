package gate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
)

// MaxRequest is the size of the longest request, in bytes.
const MaxRequest = 1 << 20

// A Request is one tool call.
type Request struct {
	Tool     string `json:"tool"`
	Command  string `json:"command,omitempty"`
	Path     string `json:"path,omitempty"`
	Bytes    int64  `json:"bytes,omitempty"`
	URL      string `json:"url,omitempty"`
	Method   string `json:"method,omitempty"`
	Language string `json:"language,omitempty"`
	Source   string `json:"source,omitempty"`

	Run        string   `json:"run,omitempty"`
	Provenance string   `json:"provenance,omitempty"`
	Labels     []string `json:"labels,omitempty"`
	Seconds    float64  `json:"seconds,omitempty"`
	CostUSD    float64  `json:"cost_usd,omitempty"`

	// What a hook's event adds.
	dir     string // where the call starts, if not in the workspace itself
	size    int64  // as in a Step
	pattern string // of the files below Path that it is about
	call    *Call
	further []Request // the call's other steps, such as a patch's other files
}

// The tools that only a hook's event can name.
const (
	toolList    = "list"
	toolIdle    = "idle" // it touches no file and no host
	toolUnknown = "unknown"
)

// toolKeys has the required key of each tool first.
var toolKeys = map[string][]string{
	"shell": {"command"},
	"read":  {"path"},
	"write": {"path", "bytes"},
	"fetch": {"url", "method"},
	"code":  {"source", "language"},
}

var (
	commonKeys  = []string{"tool", "run", "provenance", "labels", "seconds", "cost_usd"}
	provenances = []string{"", "system", "user", "memory", "tool_output", "file", "federation", "retrieved"}
	labels      = []rules.Label{
		rules.ArtifactPublish,
		rules.MemoryWrite,
		rules.PolicyChange,
		rules.UntrustedArtifact,
		rules.ToolInstall,
	}
)

// ParseRequest reads one line. Its errors never repeat the line's own text.
func ParseRequest(line []byte) (Request, error) {
	fields, err := readObject(line, MaxRequest)
	if err != nil {
		return Request{}, err
	}
	var r Request
	if err := json.Unmarshal(fields["tool"], &r.Tool); err != nil || toolKeys[r.Tool] == nil {
		return Request{}, errors.New(`"tool" must be shell, read, write, fetch or code`)
	}
	own := toolKeys[r.Tool]
	for key := range fields {
		// A mistyped "provenance" or "run" must not pass for an absent one.
		if !slices.Contains(own, key) && !slices.Contains(commonKeys, key) {
			keys := strings.Join(slices.Concat(own, commonKeys), ", ")
			return Request{}, fmt.Errorf("a %s request has only these keys, in lower case: %s", r.Tool, keys)
		}
	}
	if err := json.Unmarshal(bytes.TrimPrefix(line, byteOrderMark), &r); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return Request{}, fmt.Errorf("%q has a value of the wrong type or size", wrong.Field)
		}
		return Request{}, errNotJSON
	}
	if r.Command+r.Path+r.URL+r.Source == "" {
		return Request{}, fmt.Errorf("a %s request needs %q", r.Tool, own[0])
	}
	return r, r.check()
}

func (r Request) check() error {
	switch {
	case r.Bytes < 0 || r.Seconds < 0 || r.CostUSD < 0:
		return errors.New(`"bytes", "seconds" and "cost_usd" must not be negative`)
	case !slices.Contains(provenances, r.Provenance):
		return errors.New(`"provenance" must be one of ` + strings.Join(provenances[1:], ", "))
	case strings.ContainsFunc(r.Path+r.URL+r.pattern+r.dir, unicode.IsControl):
		return errors.New("a path or a URL has a control character")
	case slices.ContainsFunc(r.Labels, func(name string) bool { return !isLabel(name) && !isClass(name) }):
		return fmt.Errorf(`"labels" may hold only action classes and %v`, labels)
	case r.Run != "":
		return CheckRun(r.Run)
	}
	return nil
}

func isLabel(name string) bool { return slices.Contains(labels, rules.Label(name)) }

func isClass(name string) bool {
	return name == string(capability.ReadOnly) || capability.Manifest{}.Permits(capability.Class(name)).Axis != ""
}

// CheckRun refuses what can't be the name of a run.
func CheckRun(run string) error {
	if run == "" || len(run) > 256 || strings.ContainsFunc(run, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return errors.New("a run's name is 1 to 256 bytes of printable text")
	}
	return nil
}

var (
	byteOrderMark = []byte("\ufeff")
	errNotJSON    = errors.New("it is not one JSON object")
)

// readObject refuses what two JSON readers could read differently: a key that comes twice, in any case.
func readObject(text []byte, limit int) (map[string]json.RawMessage, error) {
	text = bytes.TrimPrefix(text, byteOrderMark)
	switch {
	case len(text) > limit:
		return nil, fmt.Errorf("it is over %d MiB", limit>>20)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("it is empty")
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("it is not UTF-8 text")
	case !json.Valid(text):
		return nil, errNotJSON
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if first, err := decoder.Token(); err != nil || first != json.Delim('{') {
		return nil, errNotJSON
	}
	fields, seen := map[string]json.RawMessage{}, map[string]bool{}
	for decoder.More() {
		token, _ := decoder.Token()
		key, _ := token.(string)
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, errNotJSON
		}
		folded := strings.ToLower(strings.ToUpper(key))
		if seen[folded] {
			return nil, errors.New("it has a key twice")
		}
		fields[key], seen[folded] = value, true
	}
	return fields, nil
}
