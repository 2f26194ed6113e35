package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
)

// maxSettings lets a release's settings come back in one fact.
const maxSettings = 3900

// settings say how a release runs. The host keeps them with each good release, so that
// going back to it also goes back to its command and its health check.
//
// They are encoded fields with commas between them. load_settings in deploy/app.sh reads them.
type settings string

// The fields, in order. Those that follow them begin with a tag.
const (
	fieldRunner = iota
	fieldPatience
	fieldPorts
	fieldEnvFile
	fieldUnit
	fieldHealthKind
	fieldScheme
	fieldHost
	fieldPort
	fieldAuthority
	fieldResource
	fixedFields
)

// The tags.
const (
	tagWord     = "=" // of the command
	tagShared   = "shared:"
	tagVariable = "env:"
)

func (a App) settings() settings {
	var ports []string
	for _, port := range a.PublicPorts {
		ports = append(ports, strconv.Itoa(port))
	}
	unit := ""
	if a.Runner == runnerSystemd {
		unit = a.unit()
	}
	health, _ := parseHealth(a.Health)
	fields := []string{
		a.Runner, strconv.Itoa(int(time.Duration(a.HealthTimeout).Seconds())),
		strings.Join(ports, ":"), a.EnvFile, unit,
		health.kind, health.scheme, health.host, health.port,
		cmp.Or(a.HealthHost, health.authority), health.resource,
	}
	for _, word := range a.argv() {
		fields = append(fields, tagWord+word)
	}
	for _, variable := range a.variables() {
		fields = append(fields, tagVariable+variable)
	}
	return settings(encodeFields(fields...)).sharing(a.sharedPaths())
}

// sharing adds the paths that overlap none of its own.
func (s settings) sharing(names []string) settings {
	own := s.shared()
	for _, name := range names {
		if !slices.ContainsFunc(own, func(other string) bool { return overlap(name, other) }) {
			s += settings("," + encodeFields(tagShared+name))
		}
	}
	return s
}

func encodeFields(fields ...string) string {
	var encoded []string
	for _, field := range fields {
		encoded = append(encoded, declared.Encode(field))
	}
	return strings.Join(encoded, ",")
}

// decodeFields returns at least so many fields, since the text may come from a host.
func decodeFields(text string, least int) []string {
	fields := strings.Split(text, ",")
	for i, field := range fields {
		fields[i], _ = strconv.Unquote(`"` + strings.ReplaceAll(field, `\0`, `\`) + `"`)
	}
	return append(fields, make([]string, max(0, least-len(fields)))...)
}

// variables are NAME=VALUE, in the order of their names.
func (a App) variables() []string {
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(a.Env)) {
		variables = append(variables, name+"="+a.Env[name])
	}
	return variables
}

// argv names the program by a path, so that it is never looked up or taken for an option.
func (a App) argv() []string {
	if len(a.Start) == 0 {
		return nil
	}
	return append([]string{"./" + path.Clean(a.Start[0])}, a.Start[1:]...)
}

func (s settings) fields() []string { return decodeFields(string(s), fixedFields) }

func (s settings) tagged(tag string) []string {
	var values []string
	for _, field := range s.fields()[fixedFields:] {
		if value, found := strings.CutPrefix(field, tag); found {
			values = append(values, value)
		}
	}
	return values
}

func (s settings) shared() []string { return s.tagged(tagShared) }

func (s settings) runner() string { return s.fields()[fieldRunner] }

func (s settings) patience() time.Duration {
	seconds, _ := strconv.ParseUint(s.fields()[fieldPatience], 10, 16)
	return min(time.Duration(seconds)*time.Second, longestHealthTimeout)
}

func (s settings) publicPorts() []int {
	var ports []int
	for text := range strings.SplitSeq(s.fields()[fieldPorts], ":") {
		if port, err := strconv.Atoi(text); err == nil {
			ports = append(ports, port)
		}
	}
	return ports
}

func (s settings) command() string { return approval.Words(s.tagged(tagWord)...) }

func (s settings) healthURL() string {
	f := s.fields()
	if f[fieldHealthKind] == "" {
		return ""
	}
	address := net.JoinHostPort(f[fieldHost], f[fieldPort])
	url := fmt.Sprintf("%s://%s%s", f[fieldScheme], address, f[fieldResource])
	if !strings.HasPrefix(address, f[fieldAuthority]) {
		url += ", asked as " + f[fieldAuthority] + ","
	}
	return url
}
