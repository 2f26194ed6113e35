package deploy

import (
	"fmt"
	"path"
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

// The fields, in order. The command's words follow, each after an equals sign, so that an empty one is kept.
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
		health.kind, health.scheme, health.host, health.port, health.authority, health.resource,
	}
	for _, word := range a.argv() {
		fields = append(fields, "="+word)
	}
	for i, field := range fields {
		fields[i] = declared.Encode(field)
	}
	return settings(strings.Join(fields, ","))
}

// argv names the program by a path, so that it is never looked up or taken for an option.
func (a App) argv() []string {
	if len(a.Start) == 0 {
		return nil
	}
	return append([]string{"./" + path.Clean(a.Start[0])}, a.Start[1:]...)
}

// fields decodes the settings. They may come from a host, so there are always enough.
func (s settings) fields() []string {
	fields := strings.Split(string(s), ",")
	for i, field := range fields {
		fields[i], _ = strconv.Unquote(`"` + strings.ReplaceAll(field, `\0`, `\`) + `"`)
	}
	return append(fields, make([]string, max(0, fixedFields-len(fields)))...)
}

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

func (s settings) command() string {
	var words []string
	for _, field := range s.fields()[fixedFields:] {
		words = append(words, strings.TrimPrefix(field, "="))
	}
	return approval.Words(words...)
}

func (s settings) healthURL() string {
	f := s.fields()
	if f[fieldHealthKind] == "" {
		return ""
	}
	return fmt.Sprintf("%s://%s%s", f[fieldScheme], f[fieldAuthority], f[fieldResource])
}
