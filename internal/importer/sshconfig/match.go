package sshconfig

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/wildcard"
)

// A criterion is one condition of a Match line.
type criterion struct {
	name, argument string
	negated        bool
}

func parseCriteria(words []string) ([]criterion, error) {
	var criteria []criterion
	for len(words) > 0 {
		var c criterion
		c.name, c.argument, _ = strings.Cut(words[0], "=")
		c.name, c.negated = strings.CutPrefix(strings.ToLower(c.name), "!")
		words = words[1:]
		switch c.name {
		case "all", "canonical", "final":
		case "host", "originalhost", "user", "localuser", "tagged",
			"exec", "localnetwork", "command", "sessiontype", "version":
			if c.argument == "" && len(words) > 0 && words[0] == "=" {
				words = words[1:]
			}
			given := c.argument != "" || len(words) > 0
			if c.argument == "" && len(words) > 0 {
				c.argument, words = words[0], words[1:]
			}
			mayBeEmpty := c.name == "tagged" || c.name == "command"
			if !given || (c.argument == "" && !mayBeEmpty) {
				return nil, errors.New(c.name + " has no value")
			}
			if strings.HasSuffix(c.name, "host") {
				c.argument = strings.ToLower(c.argument)
			}
		default:
			return nil, fmt.Errorf("has the unknown condition %q", c.name)
		}
		criteria = append(criteria, c)
	}
	return criteria, nil
}

// applies says whether a section can hold. If that can't be told without running
// something, doubt names the condition.
func (r *resolver) applies(s *section) (holds bool, doubt string) {
	if s.patterns != nil {
		return matchesList(s.patterns, r.name), ""
	}
	for _, c := range s.criteria {
		var subject string
		switch c.name {
		case "all", "canonical", "final":
			if (c.name == "all" || r.final) == c.negated {
				return false, ""
			}
			continue
		case "host":
			subject = r.hostname()
		case "originalhost":
			subject = strings.ToLower(r.alias)
		case "user":
			subject = r.user()
		case "localuser":
			subject = r.local.User
		case "tagged":
			subject = r.values["tag"].value
		case "command":
			// Our probe is a command, though not one that a pattern could be meant for.
			if c.argument == "" && !c.negated {
				return false, ""
			}
			doubt = fmt.Sprintf("Match command (%s)", s.place)
			continue
		default:
			doubt = fmt.Sprintf("Match %s (%s)", c.name, s.place)
			continue
		}
		if matchesList(strings.Split(c.argument, ","), subject) == c.negated {
			return false, ""
		}
	}
	return true, doubt
}

func matchesList(patterns []string, text string) bool {
	matched := false
	for _, pattern := range patterns {
		if pattern, negated := strings.CutPrefix(pattern, "!"); wildcard.Match(pattern, text) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}
