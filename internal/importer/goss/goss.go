// Package goss converts a gossfile into a profile.
//
// It never evaluates a template, because one may read a file or the environment. A test that a
// template touches is left out. So is all else that has no equal among our checks, and each is named.
// A check that may give another verdict than its test is kept, and the difference is named.
package goss

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/declared"
)

// A Profile is the result of a conversion.
type Profile struct {
	Text   string
	Checks int
	// LeftOut has a line for each test, or part of one, that has no check.
	LeftOut []string
	// Differences has a line for each way in which checks differ from their tests.
	Differences []string
}

type converter struct {
	tests   []test
	places  map[[2]string]int // of each kind and key in tests
	files   int
	leftOut []string

	text        strings.Builder
	ids         map[string]bool
	written     map[string]bool // each check, before it was given a name
	differences []difference
	differing   map[difference][]string // the tests with each
}

func (c *converter) leaveOut(t test, format string, args ...any) {
	c.leftOut = append(c.leftOut, t.String()+": "+fmt.Sprintf(format, args...))
}

// Convert reads a gossfile and those that it includes. Its error is a *report.Error.
func Convert(path string) (Profile, error) {
	c := &converter{
		places: map[[2]string]int{}, ids: map[string]bool{}, written: map[string]bool{},
		differing: map[difference][]string{},
	}
	if err := c.readFile(path, 0); err != nil {
		return Profile{}, err
	}
	sockets := c.sockets()
	for _, t := range c.tests {
		c.convert(t, newEntry(t, sockets))
	}
	if len(c.ids) == 0 {
		err := fault.From(textfile.Place{Path: path}.Errorf(
			"it has no test that can be carried over, so no profile was written"))
		err.Details = c.leftOut
		return Profile{}, err
	}
	text := "# Converted from a gossfile.\nversion = 1\n" + c.text.String()
	profile := Profile{Text: text, Checks: len(c.ids), LeftOut: c.leftOut}
	for _, how := range c.differences {
		profile.Differences = append(profile.Differences, fmt.Sprintf("%s: %s", excerpt.List(c.differing[how], 3), how))
	}
	return profile, nil
}

// sockets says of each port that the gossfile tests whether it is to listen.
func (c *converter) sockets() map[socket]bool {
	listens := map[socket]bool{}
	for _, t := range c.tests {
		e := newEntry(t, nil)
		if flag := e.flag("listening"); t.kind == "port" && flag != "" && !t.templated && e.flag("skip") != "true" {
			port := readSocket(cmp.Or(e.text("port"), t.key))
			listens[port] = listens[port] || flag == "true"
		}
	}
	return listens
}

func (c *converter) convert(t test, e *entry) {
	rule := rules()[t.kind]
	switch {
	case rule.convert == nil:
		c.leaveOut(t, "%s", rule.refusal)
	case t.templated:
		c.leaveOut(t, "a template touches it, and %s", needsRender)
	case e.flag("skip") == "true":
		c.leaveOut(t, "it is marked skip")
	default:
		e.take("title")
		e.take("meta")
		c.keep(t, e, rule.convert(e, cmp.Or(e.text(rule.name), t.key)))
	}
}

// keep writes the checks of one test, and says what they lack.
func (c *converter) keep(t test, e *entry, first declared.Draft) {
	if e.refusal != "" {
		c.leaveOut(t, "%s", e.refusal)
		return
	}
	if err := c.write(t, first, e.differences); err != nil {
		c.leaveOut(t, "%v", err)
		return
	}
	for _, draft := range e.further {
		if err := c.write(t, draft, e.differences); err != nil {
			c.leaveOut(t, "%v", err)
		}
	}
	for _, part := range e.leftOut() {
		c.leaveOut(t, "%s", part)
	}
	for _, how := range e.differences {
		if c.differing[how] == nil {
			c.differences = append(c.differences, how)
		}
		c.differing[how] = append(c.differing[how], fmt.Sprintf("%s %.60q", t.kind, t.key))
	}
}

func (c *converter) write(t test, draft declared.Draft, differences []difference) error {
	id, err := draft.Validate()
	if err != nil || c.written[draft.String()] {
		return err
	}
	// goss can test one thing twice, and a test may need several checks.
	named := draft
	for n := 1; c.ids[id]; n++ {
		id = fmt.Sprintf("%s %.45s", t.kind, t.key)
		if n > 1 {
			id = fmt.Sprintf("%s (%d)", id, len(c.ids)+n)
		}
		named = draft.WithText("name", id)
	}
	if _, err := named.Validate(); err != nil {
		return err
	}
	c.ids[id] = true
	c.written[draft.String()] = true
	c.text.WriteString("\n")
	for _, how := range differences {
		fmt.Fprintf(&c.text, "# Unlike in goss: %s.\n", how)
	}
	c.text.WriteString(named.String())
	return nil
}
