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
	"sync"
	"unicode"
)

// A disguise replaces hosts, users and keys with stand-ins. A stand-in is a keyed hash,
// so it is the same in every bundle of one home, and a guess can't be checked against it.
type disguise struct {
	key   []byte
	kinds map[string]string // of each known name, in lower case
	// lengths are those of the known names, longest first.
	lengths []int

	shapes []shape
}

// A shape finds what may be private without being known. Its replace returns "" for a false find.
type shape struct {
	pattern *regexp.Regexp
	replace func(found string) string
}

// A shorter name is replaced only where it stands as a word, or "a" would be found everywhere.
const distinctLength = 6

func newDisguise(key string) *disguise {
	d := &disguise{key: []byte(key), kinds: map[string]string{}}
	d.shapes = []shape{
		{regexp.MustCompile(`SHA256:[A-Za-z0-9+/]{20,}|AAAA[A-Za-z0-9+/]{40,}=*`), func(found string) string {
			return d.standIn("key", found)
		}},
		{regexp.MustCompile(`(?i)(?:\b[0-9a-f]{1,4}|:)(?::[0-9a-f]{0,4}){1,7}(?:(?:\.\d{1,3}){3})?`), d.forAddress},
		{regexp.MustCompile(`(?:[\w.+-]+@)?(?:\d{1,3}\.){3}\d{1,3}`), d.forAccount},
		{regexp.MustCompile(`[\w.+-]+@[\w-]+(?:\.[\w-]+)*`), d.forAccount},
		{regexp.MustCompile(`[\w-]+(?:\.[\w-]+)+`), d.forDottedName},
	}
	return d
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

// These find an account by its place: in the path of a home, or in the words of a finding.
var (
	accountInText = sync.OnceValue(func() *regexp.Regexp {
		const name = `([\pL\pN_](?:[\pL\pN_.@-]*[\pL\pN_])?)`
		return regexp.MustCompile(`(?:[/\\](?:home|Users)[/\\]|, owner |its owner is |its group is |held by )` +
			name + `(?::` + name + `)?`)
	})
	homeInText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`its home is (/[^;]+);`) })
)

func (d *disguise) learnAccountsIn(text string) {
	for _, match := range accountInText().FindAllStringSubmatch(text, -1) {
		for _, name := range match[1:] {
			// A number names nobody, and nor does stat's word for an id with no name.
			if strings.ContainsFunc(name, unicode.IsLetter) && name != "UNKNOWN" {
				d.learn("user", name)
			}
		}
	}
	for _, match := range homeInText().FindAllStringSubmatch(text, -1) {
		d.learn("folder", match[1])
	}
}

func (d *disguise) standIn(kind, name string) string {
	hash := hmac.New(sha256.New, d.key)
	hash.Write([]byte(strings.ToLower(name)))
	return fmt.Sprintf("%s-%x", kind, hash.Sum(nil)[:4])
}

func (d *disguise) apply(text string) string { return d.replaceShapes(text, d.shapes) }

// replaceShapes leaves to the later shapes only what the first has not replaced, so a stand-in is never replaced again.
func (d *disguise) replaceShapes(text string, shapes []shape) string {
	if len(shapes) == 0 {
		return d.replaceKnown(text)
	}
	var out strings.Builder
	done := 0
	for _, at := range shapes[0].pattern.FindAllStringIndex(text, -1) {
		if standIn := shapes[0].replace(text[at[0]:at[1]]); standIn != "" {
			out.WriteString(d.replaceShapes(text[done:at[0]], shapes[1:]))
			out.WriteString(standIn)
			done = at[1]
		}
	}
	return out.String() + d.replaceShapes(text[done:], shapes[1:])
}

func (d *disguise) forAddress(found string) string {
	address, err := netip.ParseAddr(found)
	before, endsInColon := strings.CutSuffix(found, ":")
	switch {
	case err != nil && endsInColon && d.forAddress(before) != "":
		return d.forAddress(before) + ":"
	case err != nil || address.IsUnspecified():
		return ""
	case address.IsLoopback():
		return d.standIn("loopback", found)
	}
	return d.standIn("host", found)
}

// forAccount takes an address, or USER@HOST.
func (d *disguise) forAccount(found string) string {
	user, host, hasUser := strings.Cut(found, "@")
	switch {
	case !hasUser:
		return d.forAddress(found)
	case host == "openssh.com" || host == "libssh.org":
		return found // an algorithm
	}
	return d.standIn("user", user) + "@" + cmp.Or(d.forAddress(host), d.standIn("host", host))
}

func (d *disguise) forDottedName(found string) string {
	if kind := d.kinds[strings.ToLower(found)]; kind != "" {
		return d.standIn(kind, found)
	}
	labels := strings.Split(strings.ToLower(found), ".")
	last := labels[len(labels)-1]
	isCountry := len(last) == 2 && unicode.IsLetter(rune(last[0])) && unicode.IsLetter(rune(last[1]))
	endings := strings.Fields("com net org edu gov dev app cloud internal local lan corp test example")
	if isCountry || slices.Contains(endings, last) {
		return d.standIn("host", found)
	}
	return ""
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
