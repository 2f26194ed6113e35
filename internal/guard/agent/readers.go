package agent

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/guard/gate"
)

// This file tells from its name whether a tool that we don't know only reads.

var (
	webSearches = strings.Fields("WebSearch web_search websearch google_web_search codesearch")
	readWords   = strings.Fields(`get list search read fetch find view describe show lookup docs documentation status
		diagnostics overview`)
	// With one of these beside it, a reader's verb proves nothing.
	otherWords = strings.Fields(`and or create update delete remove set put post write edit add send run exec execute
		merge push apply replace move rename drop mark clear reset insert upload save cancel close sql
		secret secrets token tokens password passwords credential credentials key keys env vault`)
	nameWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`) })
)

func namesReader(tool string) bool {
	if slices.Contains(webSearches, tool) {
		return true
	}
	// The name of a server, where the agent sets it apart, says only whether it keeps secrets.
	own := tool[strings.LastIndex(tool, "__")+1:]
	has := func(name string, list []string) bool {
		return slices.ContainsFunc(nameWord().FindAllString(name, -1), func(word string) bool {
			return slices.Contains(list, strings.ToLower(word))
		})
	}
	return has(own, readWords) && !has(tool, otherWords)
}

// otherReader takes a tool of another server. A path or a URL among its arguments is judged like any other.
func (e *Event) otherReader() {
	e.Call.OnlyReads = true
	for _, key := range slices.Sorted(maps.Keys(e.input.values)) {
		var values textOrList
		if json.Unmarshal(e.input.values[key], &values) != nil {
			continue
		}
		name := strings.ToLower(key)
		for _, value := range values {
			switch {
			case value == "":
			case strings.HasPrefix(value, "file://"):
				e.add(gate.Read, strings.TrimPrefix(value, "file://"))
			case strings.Contains(name, "path"), strings.Contains(name, "file"):
				e.add(gate.Read, value)
			case strings.Contains(name, "url"), name == "uri" && strings.HasPrefix(value, "http"):
				e.add(gate.Fetch, value)
			}
		}
	}
}
