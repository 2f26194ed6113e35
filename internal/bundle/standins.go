package bundle

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A disguise replaces hosts, users and keys with stand-ins. A stand-in is a keyed hash,
// so it is the same in every bundle of one home, and a guess can't be checked against it.
type disguise struct {
	key   []byte
	kinds map[string]string // of each known name, in lower case
	// lengths are those of the known names, longest first.
	lengths []int

	shapes *regexp.Regexp
}

// A shorter name is replaced only where it stands as a word, or "a" would be found everywhere.
const distinctLength = 6

func newDisguise(key string) *disguise {
	return &disguise{key: []byte(key), kinds: map[string]string{}, shapes: regexp.MustCompile(
		`(?P<key>SHA256:[A-Za-z0-9+/]{20,}|AAAA[A-Za-z0-9+/]{40,}=*)` +
			`|(?P<address>(?:\d{1,3}\.){3}\d{1,3}|(?i:[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}))` +
			`|(?P<host>(?i:[\w.+-]+@[\w.-]+|(?:[a-z0-9-]+\.)+(?:[a-z]{2}|com|net|org|edu|gov|dev|app|cloud|internal|local|lan|corp|test|example)\b))`,
	)}
}

// learn adds names that have no telling shape.
func (d *disguise) learn(kind string, names ...string) {
	for _, name := range names {
		name = strings.ToLower(name)
		// Root names nobody, and a report can't be understood without it.
		if name == "" || name == "root" || d.kinds[name] != "" {
			continue
		}
		d.kinds[name] = kind
		if !slices.Contains(d.lengths, len(name)) {
			d.lengths = append(d.lengths, len(name))
			slices.SortFunc(d.lengths, func(a, b int) int { return b - a })
		}
	}
}

func (d *disguise) standIn(kind, name string) string {
	hash := hmac.New(sha256.New, d.key)
	hash.Write([]byte(strings.ToLower(name)))
	return fmt.Sprintf("%s-%x", kind, hash.Sum(nil)[:4])
}

// apply looks at each part of the text once, so a stand-in is never replaced again.
func (d *disguise) apply(text string) string {
	var out strings.Builder
	done := 0
	for _, at := range d.shapes.FindAllStringIndex(text, -1) {
		if standIn, hidden := d.forShape(text[at[0]:at[1]]); hidden {
			out.WriteString(d.replaceKnown(text[done:at[0]]))
			out.WriteString(standIn)
			done = at[1]
		}
	}
	return out.String() + d.replaceKnown(text[done:])
}

func (d *disguise) forShape(found string) (standIn string, hidden bool) {
	address, notAddress := netip.ParseAddr(found)
	user, host, hasUser := strings.Cut(found, "@")
	switch {
	case strings.HasPrefix(found, "SHA256:") || strings.HasPrefix(found, "AAAA"):
		return d.standIn("key", found), true
	case notAddress == nil && address.IsLoopback():
		return d.standIn("loopback", found), true
	case notAddress == nil:
		return d.standIn("host", found), !address.IsUnspecified()
	case strings.Contains(found, ":"):
		return "", false // a time of day
	case strings.HasSuffix(found, "@openssh.com") || strings.HasSuffix(found, "@libssh.org"):
		return found, true // an algorithm
	case hasUser:
		if disguised, isHidden := d.forShape(host); isHidden {
			return d.standIn("user", user) + "@" + disguised, true
		}
	}
	return d.standIn(cmp.Or(d.kinds[strings.ToLower(found)], "host"), found), true
}

func (d *disguise) replaceKnown(text string) string {
	var out strings.Builder
	for i := 0; i < len(text); {
		name := d.knownAt(text, i)
		if name == "" {
			out.WriteByte(text[i])
			i++
			continue
		}
		out.WriteString(d.standIn(d.kinds[strings.ToLower(name)], name))
		i += len(name)
	}
	return out.String()
}

// knownAt returns the longest known name that begins at start, or "".
func (d *disguise) knownAt(text string, start int) string {
	isInWord := func(i int) bool {
		return i >= 0 && i < len(text) && (unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i])))
	}
	for _, length := range d.lengths {
		end := start + length
		if end > len(text) || d.kinds[strings.ToLower(text[start:end])] == "" {
			continue
		}
		if length >= distinctLength || (!isInWord(start-1) && !isInWord(end)) {
			return text[start:end]
		}
	}
	return ""
}
