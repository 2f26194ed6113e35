package importer

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// validName maps another tool's name to a target's or a tag's: lower case, with
// a dash for each run of other characters. A long one is cut, and ends in a
// digest of the whole. It returns "" for a name with no ASCII letter or digit.
func validName(name string) string {
	const alphanumeric, limit = "abcdefghijklmnopqrstuvwxyz0123456789", 63
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return !strings.ContainsRune(alphanumeric+"._-", r)
	})
	mapped := strings.TrimLeft(strings.Join(words, "-"), "._-")
	if len(mapped) > limit {
		digest := sha256.Sum256([]byte(name))
		return fmt.Sprintf("%s-%x", mapped[:limit-9], digest[:4])
	}
	return mapped
}
