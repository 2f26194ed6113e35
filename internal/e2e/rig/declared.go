//go:build linux

package rig

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
)

// Check writes a [[check]] from keys and their values.
func Check(pairs ...any) string {
	text := "\n[[check]]\n"
	for pair := range slices.Chunk(pairs, 2) {
		value := fmt.Sprint(pair[1])
		if _, isText := pair[1].(string); isText {
			value = tomlfile.Quote(value)
		}
		text += fmt.Sprintf("%s = %s\n", pair[0], value)
	}
	return text
}

// Declare replaces the checks of the target "box".
func (w World) Declare(checks ...string) {
	own := regexp.MustCompile(`(?m)^\[\[.*\n(?:[^\[\n].*\n|\n)*`).ReplaceAllString(w.Read("targets/box.toml"), "")
	w.Write("targets/box.toml", own+strings.Join(checks, ""))
}

func (w World) Box(account string, server *sshtest.Server, settings ...string) {
	w.Register("box", account, server.Port, server.Keys[0], settings...)
}

func (w World) LabFile(text string) string {
	path := w.Lab.Path("file")
	w.Lab.Append(path, text)
	return path
}
