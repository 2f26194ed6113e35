package declared

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/nearest"
	"github.com/spark-remote/spark-remote/internal/base/netguard"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/base/units"
)

const (
	maxText  = 2048
	maxItems = 32
)

// A reader reads the keys of one table. It takes the spellings that people type, and keeps the first error.
type reader struct {
	file    *tomlfile.File
	table   tomlfile.Table
	known   []string            // the keys that have been asked for
	choices map[string][]string // of the keys that take one of some words; nil unless Grammar wants them
	err     error
}

func (r *reader) find(key string) *tomlfile.Pair {
	for i, pair := range r.table.Pairs {
		if pair.Key == key {
			return &r.table.Pairs[i]
		}
	}
	return nil
}

func (r *reader) has(key string) bool { return r.find(key) != nil }

// require refuses a key that is there, unless ok. The message follows the key's name.
func (r *reader) require(ok bool, key, format string, args ...any) {
	if ok || r.err != nil || !r.has(key) {
		return
	}
	r.err = r.file.ErrorAt(r.find(key).Line, "%s %s", key, fmt.Sprintf(format, args...))
}

// String writes the table on one line.
func (r *reader) String() string {
	var pairs []string
	for _, pair := range r.table.Pairs {
		value := tomlfile.List(pair.Items)
		if !pair.IsList {
			value = tomlfile.Quote(pair.Items[0])
			if !strings.ContainsAny(pair.Written, `"'`) {
				value = pair.Items[0]
			}
		}
		pairs = append(pairs, pair.Key+" = "+value)
	}
	return strings.Join(pairs, ", ")
}

func (r *reader) subjectKey(known map[string]subject) string {
	var found []string
	for _, pair := range r.table.Pairs {
		if known[pair.Key].read != nil {
			found = append(found, pair.Key)
		}
	}
	if len(found) > 1 {
		advice := "give each its own [[check]]"
		if found[1] == "user" || found[1] == "group" {
			advice += `, or write owner = "USER:GROUP"`
		}
		r.require(false, found[1], "is a second subject beside %s; %s", found[0], advice)
	}
	if len(found) > 0 {
		return found[0]
	}
	names := slices.Sorted(maps.Keys(known))
	for _, pair := range r.table.Pairs {
		if meant, likely := nearest.To(pair.Key, names); likely && pair.Key != "name" && pair.Key != "mode" {
			r.require(false, pair.Key, "is no subject of a check; the nearest is %q", meant)
		}
	}
	if r.err == nil {
		r.err = r.file.ErrorAt(r.table.Line,
			"a check needs one of these keys as its subject: %s", strings.Join(names, ", "))
	}
	return ""
}

// refuseUnknown refuses every key that nobody has asked for.
func (r *reader) refuseUnknown(what string) {
	for _, pair := range r.table.Pairs {
		if slices.Contains(r.known, pair.Key) {
			continue
		}
		if meant, likely := nearest.To(pair.Key, r.known); likely {
			r.require(false, pair.Key, "is no key of a %s; the nearest is %q", what, meant)
		}
		r.require(!slices.Contains([]string{"use", "tags"}, pair.Key), pair.Key, "belongs above the file's first table")
		r.require(false, pair.Key, "is no key of a %s, which takes: %s", what, strings.Join(r.known, ", "))
	}
}

// list also takes a single value. It is nil if the key is not there.
func (r *reader) list(key string) []string {
	r.known = append(r.known, key)
	pair := r.find(key)
	if pair == nil {
		return nil
	}
	r.require(len(pair.Items) > 0, key, "is an empty list, which checks nothing; remove it")
	r.require(len(pair.Items) <= maxItems, key, "has %d items; the limit is %d", len(pair.Items), maxItems)
	for _, item := range pair.Items {
		r.require(item != "", key, "holds an empty text, which checks nothing")
		fits := len(item) <= maxText && !strings.Contains(item, "\x00")
		r.require(fits, key, "must be at most %d bytes, with no NUL", maxText)
	}
	return pair.Items
}

// text is empty if the key is not there.
func (r *reader) text(key string) string {
	items := r.list(key)
	if len(items) == 0 {
		return ""
	}
	r.require(!r.find(key).IsList, key, "takes one value, not a list; write one table for each")
	return items[0]
}

// oneOf ignores letter case.
func (r *reader) oneOf(key string, allowed ...string) string {
	if r.choices != nil {
		r.choices[key] = allowed
	}
	text := strings.ToLower(strings.TrimSpace(r.text(key)))
	r.require(slices.Contains(allowed, text), key, "is %q, but must be one of: %s", text, strings.Join(allowed, ", "))
	return text
}

// flag is nil if the key is not there.
func (r *reader) flag(key string) *bool {
	if text := r.oneOf(key, "true", "false"); text != "" {
		return new(text == "true")
	}
	return nil
}

// number is -1 if the key is not there.
func (r *reader) number(key string, least, most int64) int64 {
	text := r.text(key)
	if text == "" {
		return -1
	}
	return r.parseNumber(key, text, least, most)
}

func (r *reader) parseNumber(key, text string, least, most int64) int64 {
	number, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 10, 64)
	inRange := err == nil && number >= least && number <= most
	r.require(inRange, key, "is %q, but must be a whole number from %d to %d", text, least, most)
	return number
}

// duration is 0 if the key is not there.
func (r *reader) duration(key string) time.Duration {
	var length units.Duration
	text := r.text(key)
	r.require(length.UnmarshalText([]byte(text)) == nil, key,
		`is %q, but must be a number above zero and a unit, such as "5s", "15m", "12h" or "14d"`, text)
	return time.Duration(length)
}

// timeout is in whole seconds, rounded up, since that is all that sleep takes everywhere.
func (r *reader) timeout() int {
	length := r.duration("timeout")
	r.require(length <= time.Minute, "timeout", "must be at most 1m; to wait for a service, use doctor --wait")
	if length == 0 {
		return usualSeconds
	}
	return int((length + time.Second - 1) / time.Second)
}

// path reads a path on the target.
func (r *reader) path(key, text string) string {
	r.require(strings.HasPrefix(text, "/") || strings.HasPrefix(text, "~/") || text == "~", key,
		"is %q, but must be an absolute path, or start with ~/", text)
	return text
}

// host reads a name or an address that the target is to reach.
func (r *reader) host(key, text string) string {
	host, valid := netguard.CanonicalHost(text)
	r.require(valid, key, "holds %q, which is neither a host name nor an IP address in its usual form", text)
	if kind, known := netguard.ClassifyHost(host); known {
		r.require(kind.CanBeTarget(), key, "leads to %s, a %s address, which a check may never reach", host, kind)
	}
	return host
}

// An endpoint is a host and a port that the target is to reach.
type endpoint struct{ host, port string }

func (e endpoint) String() string { return net.JoinHostPort(e.host, e.port) }

func (r *reader) endpoint(key, text string) endpoint {
	host, port, err := net.SplitHostPort(strings.TrimSpace(text))
	r.require(err == nil, key, `is %q, but must be HOST:PORT, such as "db.internal:5432" or "[::1]:443"`, text)
	return endpoint{r.host(key, host), strconv.FormatInt(r.parseNumber(key, port, 1, 65535), 10)}
}
