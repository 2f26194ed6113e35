package ansible

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

var errTooMany = fmt.Errorf("that makes more hosts than the limit of %d", maxHosts)

// expandPattern reads a host as an inventory lists it: web[01:20].example.com:2222.
func expandPattern(pattern string) (names []string, port string, err error) {
	isForbidden := func(r rune) bool { return r == '=' || r == ',' || !unicode.IsPrint(r) }
	if len(pattern) > 1024 || pattern == "" || strings.ContainsFunc(pattern, isForbidden) {
		return nil, "", errors.New("a host's name must come first, with no = , or invisible character in it; " +
			"a group's variables go under its vars")
	}
	if colon := strings.LastIndexByte(pattern, ':'); colon >= 0 {
		host, digits := pattern[:colon], pattern[colon+1:]
		switch {
		case digits == "" && !strings.HasSuffix(host, ":"):
			return nil, "", errors.New("a host's name ends in a colon, with no port after it")
		case digits == "" || strings.Trim(digits, "0123456789") != "":
		case strings.HasPrefix(host, "[") && closingBracket(host) == len(host)-1:
			pattern, port = host[1:len(host)-1], digits
		case !hasBareColon(host):
			pattern, port = host, digits
		}
	}
	names = []string{""}
	for {
		head, rest, ranged := strings.Cut(pattern, "[")
		items := []string{""}
		if ranged {
			var bounds string
			var closed bool
			if bounds, pattern, closed = strings.Cut(rest, "]"); !closed {
				return nil, "", errors.New("a [ is never closed")
			}
			if items, err = expandRange(bounds); err != nil {
				return nil, "", err
			}
		}
		if len(names)*len(items) > maxHosts {
			return nil, "", errTooMany
		}
		longer := make([]string, 0, len(names)*len(items))
		for _, name := range names {
			for _, item := range items {
				longer = append(longer, name+head+item)
			}
		}
		if names = longer; !ranged {
			return names, port, nil
		}
	}
}

func closingBracket(text string) int {
	depth := 0
	for i, c := range text {
		if c == '[' {
			depth++
		} else if c == ']' {
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

// hasBareColon tells an IPv6 address from a name whose only colons are in ranges.
func hasBareColon(text string) bool {
	inRange := false
	for _, c := range text {
		if c == ':' && !inRange {
			return true
		}
		inRange = c == '[' || (inRange && c != ']')
	}
	return false
}

func expandRange(text string) ([]string, error) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	malformed := errors.New(
		"a range is [first:last] or [first:last:step], of numbers or of single letters, counting upwards")
	bounds := strings.Split(text, ":")
	if len(bounds) == 2 {
		bounds = append(bounds, "1")
	}
	if len(bounds) != 3 {
		return nil, malformed
	}
	if bounds[0] == "" {
		bounds[0] = "0"
	}
	width := 0
	if len(bounds[0]) > 1 && bounds[0][0] == '0' {
		if width = len(bounds[0]); width != len(bounds[1]) {
			return nil, errors.New("a range with leading zeros needs both ends of the same length, as in [01:20]")
		}
	}
	var numbers [3]int64
	alphabetic := len(bounds[0]) == 1 && len(bounds[1]) == 1 && strings.Contains(letters, bounds[0]) &&
		strings.Contains(letters, bounds[1])
	for i, bound := range bounds {
		number, err := strconv.ParseUint(bound, 10, 62)
		switch {
		case alphabetic && i < 2:
			number = uint64(strings.Index(letters, bound))
		case errors.Is(err, strconv.ErrRange):
			return nil, errTooMany
		case err != nil:
			return nil, malformed
		}
		numbers[i] = int64(number)
	}
	first, last, step := numbers[0], numbers[1], numbers[2]
	if first > last || step == 0 {
		return nil, malformed
	}
	if (last-first)/step >= maxHosts {
		return nil, errTooMany
	}
	var items []string
	for n := first; n <= last; n += step {
		if alphabetic {
			items = append(items, letters[n:n+1])
		} else {
			items = append(items, fmt.Sprintf("%0*d", width, n))
		}
	}
	return items, nil
}
