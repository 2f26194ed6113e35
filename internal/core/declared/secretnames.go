package declared

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/spark-remote/spark-remote/redact"
)

var secretSetting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:image_)?secret["']?[ \t]*=[ \t]*["']([\w.-]+)["']`)
})

// SecretNames returns the Modal Secrets that a target's or a profile's file names. A broken file names none.
func SecretNames(file []byte) []string {
	var named struct {
		ImageSecret string `toml:"image_secret"`
		Check       []struct{ Secret string }
	}
	if toml.Unmarshal(file, &named) != nil {
		return nil
	}
	names := []string{named.ImageSecret}
	for _, check := range named.Check {
		names = append(names, check.Secret)
	}
	return names
}

// RedactAround redacts settings, and keeps the given names of Modal Secrets. Each name is judged alone,
// since after "secret =" many an ordinary one would look like a password.
func RedactAround(settings string, names []string) string {
	var shown strings.Builder
	done := 0
	for _, match := range secretSetting().FindAllStringSubmatchIndex(settings, -1) {
		name := settings[match[2]:match[3]]
		if !slices.Contains(names, name) || redact.String(name) != name {
			continue
		}
		shown.WriteString(redact.String(settings[done:match[0]]))
		shown.WriteString(settings[match[0]:match[1]])
		done = match[1]
	}
	return shown.String() + redact.String(settings[done:])
}

// ShownText is Text, redacted.
func (c Check) ShownText() string {
	if o, isObject := c.assertion.(object); isObject {
		return RedactAround(c.Text, []string{o.Name})
	}
	return redact.String(c.Text)
}
