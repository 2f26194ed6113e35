package declared

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
)

// A Draft is a check that is being written for a profile.
type Draft struct{ lines []string }

// With adds a key and its value, which must be a TOML literal.
func (d Draft) With(key, literal string) Draft {
	return Draft{append(slices.Clip(d.lines), key+" = "+literal)}
}

// WithText adds a key whose value is text.
func (d Draft) WithText(key, text string) Draft {
	// These keys are numbers, which read better without quotes.
	if number, err := strconv.Atoi(text); err == nil && slices.Contains([]string{"port", "uid", "gid", "status"}, key) {
		return d.With(key, strconv.Itoa(number))
	}
	return d.With(key, tomlfile.Quote(text))
}

func (d Draft) String() string { return "[[check]]\n" + strings.Join(d.lines, "\n") + "\n" }

// Validate reads the draft as a profile's check would be read, and returns its id.
func (d Draft) Validate() (id string, err error) {
	var document struct {
		Check tomlfile.Unread `toml:"check"`
	}
	file, err := tomlfile.Decode("", []byte(d.String()), 1, &document)
	if err != nil {
		return "", err
	}
	checks, err := ReadChecks(file, "")
	if err != nil {
		return "", err
	}
	return checks[0].ID, nil
}
