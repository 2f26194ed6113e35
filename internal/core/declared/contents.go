package declared

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/pathname"
)

// contents are what a file check looks for inside the file. The target answers
// each with yes or no, so nothing of the file leaves it.
type contents []search

type search struct{ key, text string }

func readContents(keys *reader) contents {
	var all contents
	if digest := strings.ToLower(strings.TrimSpace(keys.text("sha256"))); digest != "" {
		decoded, err := hex.DecodeString(digest)
		isDigest := err == nil && len(decoded) == sha256.Size
		keys.require(isDigest, "sha256", "must be 64 hexadecimal digits, as sha256sum prints them")
		all = append(all, search{"sha256", digest})
	}
	size := 0
	for _, key := range []string{"contains", "lacks", "matches"} {
		for _, text := range keys.list(key) {
			if key == "matches" {
				checkPattern(keys, text)
			}
			size += len(text)
			keys.require(size <= 8*maxText, key,
				"makes the texts of one check longer than %d bytes; split it", 8*maxText)
			all = append(all, search{key, text})
		}
	}
	return all
}

// checkPattern refuses what Go's syntax has and grep -E lacks, as well as what neither has.
func checkPattern(keys *reader, pattern string) {
	keys.require(!strings.Contains(pattern, "\n"), "matches", "holds a line break, but a pattern is for one line")
	for i := 0; i < len(pattern)-1; i++ {
		if pattern[i] == '\\' {
			i++
			isClass := unicode.IsLetter(rune(pattern[i])) || unicode.IsDigit(rune(pattern[i]))
			keys.require(!isClass, "matches",
				`holds \%c, which POSIX patterns lack; write [0-9], [[:space:]] or [[:alnum:]_]`, pattern[i])
		}
	}
	_, err := regexp.CompilePOSIX(pattern)
	keys.require(err == nil, "matches", "holds %q, which is not a POSIX extended pattern: %v", pattern, err)
}

func (c contents) question(path string) question {
	fields := []string{path}
	for _, s := range c {
		how := "text"
		if s.key == "sha256" || s.key == "matches" {
			how = s.key
		}
		fields = append(fields, how, s.text)
	}
	q := alone("contents", usualSeconds, fields...)
	if pathname.IsSecret(path) || pathname.IsSecret(filepath.ToSlash(filepath.Clean(path))) {
		return q.needs(capability.SecretAccess)
	}
	return q
}

func (c contents) judge(result *finding, r *reply) {
	found := r.all("found")
	if r.problem != "" || len(found) != len(c) {
		result.expect(false, "could not look into it: %s", cmp.Or(r.problem, "the target left out an answer"))
		return
	}
	for i, s := range c {
		switch {
		case found[i] != "yes" && found[i] != "no":
			result.expect(false, "could not look into it: the search for %q failed", s.text)
		case s.key == "sha256":
			result.expect(found[i] == "yes", "its contents differ; expected the SHA-256 %s", s.text)
		case s.key == "contains":
			result.expect(found[i] == "yes", "it lacks the expected %q", s.text)
		case s.key == "lacks":
			result.expect(found[i] == "no", "it contains %q; expected it not to", s.text)
		default:
			result.expect(found[i] == "yes", "no line matches the expected %q", s.text)
		}
	}
}
