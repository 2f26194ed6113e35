package judge

import (
	"math"
	"strconv"
	"strings"
)

// kernel returns the words after a label, on the first line of a file that starts with it.
// The files are those of kernel.sh, named as it names them.
func (x exam) kernel(file, label string) []string {
	start := file + ":" + label
	for _, fact := range x.Facts {
		if rest, found := strings.CutPrefix(fact.Value, start); found && fact.Key == "kernel" {
			return strings.Fields(rest)
		}
	}
	return nil
}

// counter is the first of those words, if that is a number.
func (x exam) counter(file, label string) (int64, bool) {
	return parseCount(word(x.kernel(file, label), 0), 1<<62)
}

// word is empty if there are too few words.
func word(words []string, i int) string {
	if i >= len(words) {
		return ""
	}
	return words[i]
}

// parseDecimal reads a number such as 0.25. Anything else is no evidence.
func parseDecimal(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || number < 0 || number > 1e12 {
		return 0, false
	}
	return number, true
}

// hostTime is in seconds since 1970, by the host's clock.
func (x exam) hostTime() (int64, bool) {
	booted, knowsBoot := x.counter("stat", "btime")
	uptime, knowsUptime := parseDecimal(word(x.kernel("uptime", ""), 0))
	return booted + int64(uptime), knowsBoot && knowsUptime
}
