// Package sshconfig works out where OpenSSH's client would connect for an alias.
//
// It gives the answers of `ssh -G`, against which it is tested, but it never
// runs a command and never looks up a name. Where the answer would depend on
// one, the Host says so instead of guessing.
package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/textfile"
)

const (
	maxNesting = 100
	// A few files that each include the next one twice would otherwise never end.
	maxFiles = 20_000
	maxBytes = 16 << 20

	// SystemFile is what ssh reads after the user's own file.
	SystemFile = "/etc/ssh/ssh_config"
)

// Local holds the facts about this machine that a configuration can refer to.
type Local struct {
	User, UID, Home, Hostname string
	LookupEnv                 func(name string) (string, bool)
}

// A Config is a set of files, with all that they include.
type Config struct {
	// Aliases are the names on Host lines that hold no wildcard, in order.
	Aliases []Alias
	// Notes say what was passed over.
	Notes []string
	// Unread names the first Include whose files could not all be found. It may hold any host or setting.
	Unread string

	local     Local
	sections  []section
	byAlias   map[string][]int // sections whose Host line lists only literal names
	general   []int            // all the others
	finalPass bool
}

// An Alias is a name, and the Host line that first lists it.
type Alias struct {
	Name  string
	Place textfile.Place
	// System says that it comes from SystemFile, or from what that includes.
	System bool
}

// A section is a run of settings under one condition. Includes are flattened:
// what they bring in applies only within the section that holds them.
type section struct {
	place    textfile.Place
	within   int // a section's index, or -1
	patterns []string
	criteria []criterion
	settings []setting
}

type setting struct {
	place          textfile.Place
	keyword, value string
}

type parser struct {
	*Config
	includeDir   string // what a relative Include starts from
	open         []fs.FileInfo
	files, bytes int
	listed       map[string]bool
	ignored      string // the value of IgnoreUnknown
}

// Load reads the files in order; earlier values win. Its error is a *report.Error.
func Load(local Local, paths ...string) (*Config, error) {
	p := parser{Config: &Config{local: local, byAlias: map[string][]int{}}, listed: map[string]bool{}}
	for _, path := range paths {
		p.includeDir = filepath.Join(local.Home, ".ssh")
		if path == SystemFile {
			p.includeDir = filepath.Dir(SystemFile)
		}
		if err := p.file(path, textfile.Place{Path: path}, -1); err != nil {
			return nil, err
		}
	}
	return p.Config, nil
}

func (p *parser) file(path string, from textfile.Place, within int) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return textfile.Unreadable(path, err)
	case slices.ContainsFunc(p.open, func(open fs.FileInfo) bool { return os.SameFile(open, info) }):
		return from.Errorf("Include makes a loop: %s is already being read", textfile.Place{Path: path})
	case len(p.open) > maxNesting:
		return from.Errorf("Include is nested deeper than the limit of %d", maxNesting)
	}
	text, err := textfile.Load(path, maxBytes)
	if err != nil {
		return err
	}
	if p.files, p.bytes = p.files+1, p.bytes+len(text); p.files > maxFiles || p.bytes > maxBytes {
		return from.Errorf("Include reads more than the limit of %d files or %d MiB", maxFiles, maxBytes>>20)
	}
	p.open = append(p.open, info)
	defer func() { p.open = p.open[:len(p.open)-1] }()

	place, current := textfile.Place{Path: path}, within
	for line := range strings.Lines(text) {
		place.Line++
		if current, err = p.line(line, place, within, current); err != nil {
			return err
		}
	}
	return nil
}

// line takes the section that is in force, and returns the one for the next line.
func (p *parser) line(line string, place textfile.Place, within, current int) (int, error) {
	line = strings.Trim(line, " \t\n\f")
	if line == "" || line[0] == '#' {
		return current, nil
	}
	written, rest := splitKeyword(line)
	keyword := strings.ToLower(strings.Trim(written, `"`))
	if keyword == "identityfile2" {
		keyword = "identityfile"
	}
	rest = strings.TrimSpace(rest)
	switch {
	case !isKeyword(keyword):
		return current, p.unknown(keyword, place)
	case keyword == "proxycommand" && rest != "":
		// The rest of the line is a shell's to read.
		p.set(current, setting{place, keyword, rest})
		return current, nil
	case uncopied[keyword] != "" && !p.inSystemFile():
		p.set(current, setting{place, keyword, rest})
		return current, nil
	case !slices.Contains(readKeywords, keyword):
		return current, nil
	}
	words, err := splitWords(rest)
	if err == nil && keyword != "match" && slices.Contains(words, "") {
		err = errors.New("has an empty value")
	}
	if err != nil {
		return 0, place.Errorf("%s %v", written, err)
	}
	switch keyword {
	case "host":
		return p.host(section{place: place, within: within, patterns: words}), nil
	case "match":
		criteria, err := parseCriteria(words)
		if err != nil {
			return 0, place.Errorf("Match %v", err)
		}
		p.finalPass = p.finalPass || slices.Contains(criteria, criterion{name: "final"})
		return p.add(section{place: place, within: within, criteria: criteria}), nil
	case "include":
		return current, p.include(words, place, current)
	case "ignoreunknown":
		p.ignored += "," + strings.ToLower(words[0])
		return current, nil
	}
	if err := checkValue(keyword, words); err != nil {
		return 0, place.Errorf("%s %v", written, err)
	}
	p.set(current, setting{place, keyword, words[0]})
	return current, nil
}

// splitKeyword splits "Keyword value" and "Keyword=value".
func splitKeyword(line string) (keyword, rest string) {
	end := strings.IndexAny(line, " \t=")
	if end < 0 {
		return line, ""
	}
	return line[:end], strings.TrimPrefix(strings.TrimLeft(line[end:], " \t"), "=")
}

func (p *parser) add(s section) int {
	at := len(p.sections)
	p.sections = append(p.sections, s)
	if s.patterns == nil || slices.ContainsFunc(s.patterns, isPattern) {
		p.general = append(p.general, at)
		return at
	}
	for _, name := range s.patterns {
		p.byAlias[name] = append(p.byAlias[name], at)
	}
	return at
}

func (p *parser) host(s section) int {
	for _, name := range s.patterns {
		if !isPattern(name) && !p.listed[name] {
			p.listed[name] = true
			p.Aliases = append(p.Aliases, Alias{name, s.place, p.inSystemFile()})
		}
	}
	return p.add(s)
}

func (p *parser) inSystemFile() bool { return p.includeDir == filepath.Dir(SystemFile) }

func isPattern(name string) bool { return name[0] == '!' || strings.ContainsAny(name, "*?") }

// set keeps settings in the order read: after an Include, a section goes on in a new one.
func (p *parser) set(current int, s setting) {
	last := len(p.sections) - 1
	continues := last >= 0 && p.sections[last].within == current && p.sections[last].patterns == nil &&
		p.sections[last].criteria == nil
	if last < 0 || (last != current && !continues) {
		last = p.add(section{place: s.place, within: current})
	}
	p.sections[last].settings = append(p.sections[last].settings, s)
}

func (p *parser) include(patterns []string, place textfile.Place, current int) error {
	for _, written := range patterns {
		pattern, err := p.local.expand(written, p.local.tokens())
		if err != nil {
			p.set(current, setting{place, "include", written})
			p.Unread = cmp.Or(p.Unread, fmt.Sprintf("the Include at %s, whose path varies", place))
			continue
		}
		if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
			pattern = filepath.Join(p.local.Home, rest)
		} else if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(p.includeDir, pattern)
		}
		glob := strings.ReplaceAll(pattern, "[!", "[^")
		paths, _ := filepath.Glob(glob)
		if closed := ClosedPlace(glob); closed != "" {
			p.Unread = cmp.Or(p.Unread, textfile.Place{Path: closed}.String())
			p.Notes = append(p.Notes, fmt.Sprintf("%s: Include can't read %s", place, textfile.Place{Path: closed}))
		} else if len(paths) == 0 && !p.inSystemFile() {
			p.Notes = append(p.Notes,
				fmt.Sprintf("%s: Include finds no file at %s", place, textfile.Place{Path: pattern}))
		}
		for _, path := range paths {
			// As in a shell, a wildcard does not match a leading dot: editors keep their swap files there.
			hidden := strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
			info, err := os.Stat(path)
			if hidden || errors.Is(err, fs.ErrNotExist) || (err == nil && !info.Mode().IsRegular()) {
				continue
			}
			if err := p.file(path, place, current); err != nil {
				return err
			}
		}
	}
	return nil
}

// ClosedPlace returns a folder that a pattern has to enter and can't, or a link on its way that leads nowhere.
// filepath.Glob passes over both in silence.
func ClosedPlace(pattern string) string {
	for ; pattern != filepath.Dir(pattern); pattern = filepath.Dir(pattern) {
		found, _ := filepath.Glob(pattern)
		for _, path := range found {
			if _, err := os.Stat(path); err != nil && !strings.HasPrefix(filepath.Base(path), ".#") {
				return path
			}
		}
		folders, _ := filepath.Glob(filepath.Dir(pattern))
		for _, folder := range folders {
			_, err := os.Lstat(filepath.Join(folder, filepath.Base(pattern)))
			if strings.ContainsAny(filepath.Base(pattern), "*?[") {
				_, err = os.ReadDir(folder)
			}
			if errors.Is(err, fs.ErrPermission) {
				return folder
			}
		}
	}
	return ""
}

// splitWords reads quotes, escapes and a trailing comment as ssh does.
func splitWords(text string) ([]string, error) {
	var words []string
	for text = strings.TrimLeft(text, " \t"); text != "" && text[0] != '#'; text = strings.TrimLeft(text, " \t") {
		var word []byte
		var quote byte
		for ; text != "" && (quote != 0 || (text[0] != ' ' && text[0] != '\t')); text = text[1:] {
			switch c := text[0]; {
			case c == '\\' && len(text) > 1 &&
				(strings.IndexByte(`'"\`, text[1]) >= 0 || (quote == 0 && text[1] == ' ')):
				text = text[1:]
				word = append(word, text[0])
			case quote == 0 && (c == '"' || c == '\''):
				quote = c
			case c == quote:
				quote = 0
			default:
				word = append(word, c)
			}
		}
		switch {
		case quote != 0:
			return nil, errors.New("has a quote that is never closed")
		case strings.ContainsAny(string(word), "\u00a0\u200b\u201c\u201d\u2018\u2019"):
			return nil, errors.New(
				"holds a typographic space or quote, as text pasted from a web page does; type the line again")
		}
		words = append(words, string(word))
	}
	if words == nil {
		return nil, errors.New("has no value")
	}
	return words, nil
}

func checkValue(keyword string, words []string) error {
	switch {
	case keyword == "canonicaldomains":
	case len(words) > 1:
		return errors.New("takes one value; put quotes around one that holds a space")
	case keyword == "port":
		_, err := parsePort(words[0])
		return err
	case keyword == "canonicalizemaxdots":
		if _, err := strconv.Atoi(words[0]); err != nil {
			return errors.New("must be a whole number")
		}
	}
	return nil
}

func parsePort(text string) (int, error) {
	if text == "ssh" {
		return 22, nil
	}
	// This also knows the names of /etc/services, and asks no server.
	port, err := net.LookupPort("tcp", text)
	if err != nil || port < 1 || port > 65535 {
		return 0, errors.New("must be a number from 1 to 65535")
	}
	return port, nil
}
