package declared

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/pathname"
)

// contents are what a check looks for inside files. The target answers
// each with yes or no, so nothing of a file leaves it.
type contents []search

type search struct{ key, text string }

func (s search) isPattern() bool { return s.key == "matches" || s.key == "never_matches" }

func readDigest(keys *reader) contents {
	digest := strings.ToLower(strings.TrimSpace(keys.text("sha256")))
	if digest == "" {
		return nil
	}
	decoded, err := hex.DecodeString(digest)
	isDigest := err == nil && len(decoded) == sha256.Size
	keys.require(isDigest, "sha256", "must be 64 hexadecimal digits, as sha256sum prints them")
	return contents{{"sha256", digest}}
}

// readContents reads keys that each take a list of texts or patterns.
func readContents(keys *reader, names ...string) contents {
	var all contents
	size := 0
	for _, key := range names {
		for _, text := range keys.list(key) {
			s := search{key, text}
			if s.isPattern() {
				checkPattern(keys, key, text)
			}
			size += len(text)
			keys.require(size <= 8*maxText, key,
				"makes the texts of one check longer than %d bytes; split it", 8*maxText)
			all = append(all, s)
		}
	}
	return all
}

// checkPattern refuses what Go's syntax has and grep -E lacks, as well as what neither has.
func checkPattern(keys *reader, key, pattern string) {
	keys.require(!strings.Contains(pattern, "\n"), key, "holds a line break, but a pattern is for one line")
	for i := 0; i < len(pattern)-1; i++ {
		if pattern[i] == '\\' {
			i++
			isClass := unicode.IsLetter(rune(pattern[i])) || unicode.IsDigit(rune(pattern[i]))
			keys.require(!isClass, key,
				`holds \%c, which POSIX patterns lack; write [0-9], [[:space:]] or [[:alnum:]_]`, pattern[i])
		}
	}
	_, err := regexp.CompilePOSIX(pattern)
	keys.require(err == nil, key, "holds %q, which is not a POSIX extended pattern: %v", pattern, err)
	// grep would look for the slashes, find none, and so pass.
	inSlashes := strings.HasPrefix(pattern, "/^") || strings.HasSuffix(pattern, "$/")
	keys.require(key != "never_matches" || !inSlashes, key, "holds %q; write a pattern without slashes around it", pattern)
}

// fields are a pair for each search: how to look, and for what.
func (c contents) fields() []string {
	var fields []string
	for _, s := range c {
		how := "text"
		if s.isPattern() {
			how = "matches"
		} else if s.key == "sha256" {
			how = s.key
		}
		fields = append(fields, how, s.text)
	}
	return fields
}

func (c contents) question(path string) question {
	q := alone("contents", usualSeconds, append([]string{path}, c.fields()...)...)
	if isSecret(path) {
		return q.needs(capability.SecretAccess)
	}
	return q
}

func isSecret(name string) bool {
	return pathname.IsSecret(name) || pathname.IsSecret(path.Clean(name))
}

// secretsField tells the script whether the manifest has allowed a look into secret files.
func secretsField(allowed bool) string {
	if allowed {
		return "allowed"
	}
	return "barred"
}

func (c contents) judge(result *finding, r *reply) {
	if r.has("secret") {
		result.expect(false, "could not look into it: %s is a secret file, which is searched only by a check "+
			"that names it", shown(r.first("secret")))
		return
	}
	found := r.all("found")
	if r.problem != "" || len(found) != len(c) {
		result.expect(false, "could not look into it: %s", cmp.Or(r.problem, "the target left out an answer"))
		return
	}
	for i, s := range c {
		// Of several files, the target names the first that has the text.
		answer, holder, _ := strings.Cut(found[i], " ")
		line := "a line"
		if holder != "" {
			line = fmt.Sprint("a line of ", shown(holder))
		}
		switch {
		case answer != "yes" && answer != "no":
			result.expect(false, "could not look into it: the search for %q failed", s.text)
		case s.key == "sha256":
			result.expect(answer == "yes", "its contents differ; expected the SHA-256 %s", s.text)
		case s.key == "contains":
			result.expect(answer == "yes", "it lacks the expected %q", s.text)
		case s.key == "lacks":
			result.expect(answer == "no", "%s contains %q; expected it not to", cmp.Or(shown(holder), "it"), s.text)
		case s.key == "never_matches":
			result.expect(answer == "no", "%s matches %q; expected none to", line, s.text)
		default:
			result.expect(answer == "yes", "no line matches the expected %q", s.text)
		}
	}
}
