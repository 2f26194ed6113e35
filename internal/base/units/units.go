// Package units reads and writes sizes and lengths of time.
package units

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// A Size is a number of bytes, written with a unit: "512MiB", "1.5GB".
type Size int64

// UnmarshalText reads binary (KiB, Ki, K) and decimal (kB) units in any case.
func (s *Size) UnmarshalText(text []byte) error {
	lower := strings.ToLower(strings.TrimSpace(string(text)))
	digits := strings.TrimRight(lower, "bikmgtp")
	unit, scale := lower[len(digits):], 0.0
	if unit == "b" {
		scale = 1
	} else if unit != "" {
		power := float64(strings.IndexByte("kmgtp", unit[0]) + 1)
		switch suffix := unit[1:]; {
		case power == 0:
		case suffix == "b":
			scale = math.Pow(1000, power)
		case suffix == "", suffix == "i", suffix == "ib":
			scale = math.Pow(1024, power)
		}
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil || scale == 0 || !(number >= 0 && number*scale < 1<<62) {
		return fmt.Errorf(`%q is not a size; write a number and a unit, such as "5GiB"`, text)
	}
	*s = Size(number * scale)
	return nil
}

// String rounds to three figures or so, in binary units: "412 GiB", "1.5 TiB".
func (s Size) String() string {
	number, unit := float64(s), "B"
	for _, next := range []string{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"} {
		if number < 1024 {
			break
		}
		number, unit = number/1024, next
	}
	if number < 100 {
		return strings.TrimSuffix(strconv.FormatFloat(number, 'f', 1, 64), ".0") + " " + unit
	}
	return strconv.FormatFloat(number, 'f', 0, 64) + " " + unit
}

// A Duration is a length of time, written with a unit: "90s", "15m".
type Duration time.Duration

// Day is the largest unit.
const Day = 24 * time.Hour

// UnmarshalText reads what time.ParseDuration does, and days such as "14d" or "1d12h". It must be above zero.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := parseDuration(strings.TrimSpace(string(text)))
	if err != nil || parsed <= 0 {
		return fmt.Errorf(`%q is not a length of time; write a number above zero and a unit, such as "90s" or "15m"`,
			text)
	}
	*d = Duration(parsed)
	return nil
}

func parseDuration(text string) (time.Duration, error) {
	number, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		return time.ParseDuration(text)
	}
	days, err := strconv.ParseUint(number, 10, 16)
	if err != nil {
		return 0, err
	}
	more, err := time.ParseDuration(cmp.Or(rest, "0"))
	return time.Duration(days)*Day + more, err
}

// About rounds a length of time for a sentence: "3 days", "5h10m", "40s".
func About(length time.Duration) string {
	switch {
	case length >= 2*Day:
		return fmt.Sprintf("%d days", length/Day)
	case length >= time.Hour:
		return Duration(length.Truncate(time.Minute)).String()
	}
	return Duration(length.Truncate(time.Second)).String()
}

// String leaves out trailing zero units: "15m", not "15m0s".
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
