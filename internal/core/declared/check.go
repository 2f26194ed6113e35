// Package declared holds the checks that a user declares in a target's file or a profile.
//
// A check is data. ReadChecks validates it, Questions turns it into records for the one fixed
// probe, and Judge turns that probe's answers into a report. Each subject has its own file,
// with its keys, its questions and its judge.
package declared

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
)

// MaxChecks is the most that one target may have.
const MaxChecks = 5000

// A Check is one [[check]], known to be valid. Its JSON form is part of a target's definition.
type Check struct {
	ID string
	// Text is its keys and values in the file's order, in one spelling.
	Text string
	// Subject is the key that says what it is about.
	Subject string `json:"-"`
	Origin  Origin `json:"-"`

	absent, warns bool
	named         bool // its id is a name that the user gave
	assertion     assertion
}

// An Origin is where a check or a waiver is written.
type Origin struct {
	Profile string // empty for the target's own file
	Line    int
}

// In names the file and the line, below the home, for one target.
func (o Origin) In(target string) string {
	switch {
	case o.Profile == "":
		return fmt.Sprintf("targets/%s.toml:%d", target, o.Line)
	case strings.HasPrefix(o.Profile, "builtin/"):
		return fmt.Sprintf("%s:%d", o.Profile, o.Line)
	}
	return fmt.Sprintf("profiles/%s.toml:%d", o.Profile, o.Line)
}

// An assertion is what a check says about its subject.
type assertion interface {
	// value is the subject's value in its usual form, for the check's id.
	value() string
	questions() []question
	// judge is pure. With no answer it must report that it could not look.
	judge(*answers) finding
}

// A qualified assertion has further keys that say which thing it is about, such as a port's protocol.
type qualified interface {
	// qualifiers has the values of those keys, each empty if it is the default.
	qualifiers() []string
}

// A subject is one row of the table below.
type subject struct {
	// read takes the subject's value, and reads the further keys that it has.
	read func(value string, keys *reader) assertion
	// expects ends the sentence "expected …" when the subject is not there.
	expects string
	// withAbsent are the further keys that still mean something beside absent = true.
	withAbsent []string
}

func subjects() map[string]subject {
	return map[string]subject{
		"file":    {read: readFile, expects: "it to exist"},
		"files":   {read: readFiles, expects: "a file that matches"},
		"port":    {read: readPort, expects: "a listener", withAbsent: []string{"protocol", "address", "owner"}},
		"process": {read: readProcess, expects: "it to run", withAbsent: []string{"owner", "args"}},
		"service": {read: readService, expects: "it to be running", withAbsent: []string{"enabled", "scope"}},
		"package": {read: readPackage, expects: "it to be installed"},
		"user":    {read: readUser, expects: "it to exist"},
		"group":   {read: readGroup, expects: "it to exist"},
		"mount":   {read: readMount, expects: "a file system there"},
		"sysctl":  {read: readSysctl, expects: "it to exist"},
		"http": {
			read: readHTTP, expects: "an answer", withAbsent: []string{"timeout", "status", "host", "follow_redirects"},
		},
		"tls": {
			read: readTLS, expects: "a valid certificate", withAbsent: []string{"timeout", "server_name", "starttls"},
		},
		"connect":    {read: readConnect, expects: "a connection", withAbsent: []string{"timeout"}},
		"dns":        {read: readDNS, expects: "it to resolve", withAbsent: []string{"timeout"}},
		"secret":     {read: readSecret, expects: "it to exist"},
		"volume":     {read: readVolume, expects: "it to exist"},
		"dict":       {read: readDict, expects: "it to exist"},
		"queue":      {read: readQueue, expects: "it to exist"},
		"app":        {read: readApp, expects: "it to be deployed"},
		"function":   {read: readFunction, expects: "it to be deployed"},
		"ssh_offers": {read: readOffers, expects: "it to be offered"},
	}
}

// reservedIDs are those of doctor's own checks, on any backend.
var reservedIDs = strings.Fields(`route identity algorithms login system privilege secrets shell tmp disk memory
	workspace clock listeners gpu commands drift leftovers cleanup record folder write process network syscalls
	filesystem cpu processes scratch doctor definition`)

// sharedIDs are those of doctor's own checks that a released file may have as a check's name.
var sharedIDs = []string{"filesystems", "load", "units"}

// reportedID keeps a declared check apart from doctor's own of the same name.
func reportedID(id string) string {
	if slices.Contains(sharedIDs, id) {
		return "declared:" + id
	}
	return id
}

// ReadChecks reads the [[check]] tables of a file. profile is the file's name, if it is a profile.
func ReadChecks(file *tomlfile.File, profile string) ([]Check, error) {
	tables, err := file.Tables("check")
	if err != nil || len(tables) == 0 {
		return nil, err
	}
	if len(tables) > MaxChecks {
		return nil, file.ErrorAt(tables[MaxChecks].Line, "there are %d checks; the limit is %d", len(tables), MaxChecks)
	}
	known := subjects()
	var checks []Check
	lines := map[string]int{} // by id
	for _, table := range tables {
		keys := &reader{file: file, table: table}
		check := readCheck(keys, known)
		if keys.err != nil {
			return nil, keys.err
		}
		if earlier, twice := lines[check.fullID()]; twice {
			return nil, file.ErrorAt(table.Line,
				"the check %q is also at line %d; join the two, or give one a name of its own", check.ID, earlier)
		}
		lines[check.fullID()] = table.Line
		check.Origin = Origin{profile, table.Line}
		checks = append(checks, check)
	}
	return checks, nil
}

func readCheck(keys *reader, known map[string]subject) Check {
	name := keys.subjectKey(known)
	if keys.err != nil {
		return Check{}
	}
	row := known[name]
	check := Check{Subject: name, Text: keys.String()}
	value := keys.text(name)
	check.readCommon(keys)
	common := len(keys.known)
	if keys.err != nil {
		return Check{}
	}
	check.assertion = row.read(value, keys)
	keys.refuseUnknown(name + " check")
	for _, key := range keys.known[common:] {
		isMeaningful := !check.absent || !keys.has(key) || slices.Contains(row.withAbsent, key)
		keys.require(isMeaningful, key, "means nothing beside absent = true; remove one of them")
	}
	isReserved := slices.Contains(reservedIDs, check.ID)
	keys.require(!isReserved, "name", "is that of one of doctor's own checks; choose another")
	isShortLine := len(check.ID) <= 200 && !strings.ContainsFunc(check.ID, unicode.IsControl)
	keys.require(isShortLine, "name", "must be one short line")
	if keys.err == nil && check.ID == "" {
		check.ID = name + ":" + check.assertion.value()
	}
	return check
}

func (c *Check) readCommon(keys *reader) {
	c.absent = isTrue(keys.flag("absent"))
	c.warns = keys.oneOf("level", "fail", "warn") == "warn"
	c.ID = keys.text("name")
	c.named = c.ID != ""
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

// Classes are what the manifest must allow for the checks to be asked.
func Classes(checks []Check) []capability.Class {
	var classes []capability.Class
	for _, check := range checks {
		for _, q := range check.assertion.questions() {
			if q.class != "" && !slices.Contains(classes, q.class) {
				classes = append(classes, q.class)
			}
		}
	}
	return classes
}

// NeedsHost reports whether a check makes no sense in a sandbox, which has no network and runs only our probe.
func (c Check) NeedsHost() bool {
	usesNetwork := slices.Contains(Classes([]Check{c}), capability.NetworkRead)
	return usesNetwork || slices.Contains([]string{"port", "process", "service", "ssh_offers"}, c.Subject)
}
