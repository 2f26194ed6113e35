package tomlfile

import (
	"slices"
	"strings"
)

// HasTable reports whether the file defines a table, by a header, inline or by dotted keys.
func (f *File) HasTable(table string) bool {
	return slices.ContainsFunc(f.entries, func(e entry) bool {
		byDottedKey := strings.HasPrefix(e.key, table+".") && len(e.section) < len(table)
		return e.key == table || byDottedKey
	})
}
