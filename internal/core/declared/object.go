package declared

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/names"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/lane/objects"
	"github.com/spark-remote/spark-remote/report"
)

// An object is something that Modal keeps under a name. The lane looks it up, so it asks the probe nothing.
type object struct {
	objects.Object
	most int64 // a queue's length or a function's backlog; -1 if there is no bound
}

const (
	maxObjectName = 64
	maxObjectLoad = 1_000_000_000
)

func newObject(kind objects.Kind, name string, keys *reader) object {
	keys.require(isObjectName(name), string(kind),
		"is %q, but Modal's names are at most %d letters, digits and . _ -", name, maxObjectName)
	return object{objects.Object{Kind: kind, Name: name}, -1}
}

func isObjectName(name string) bool { return isMadeOf(name, maxObjectName, "._-") }

func isMadeOf(text string, most int, punctuation string) bool {
	isOther := func(r rune) bool { return !names.IsAlnum(r) && !strings.ContainsRune(punctuation, r) }
	return text != "" && len(text) <= most && !strings.ContainsFunc(text, isOther)
}

func readVolume(name string, keys *reader) assertion { return newObject(objects.Volume, name, keys) }
func readDict(name string, keys *reader) assertion   { return newObject(objects.Dict, name, keys) }
func readApp(name string, keys *reader) assertion    { return newObject(objects.App, name, keys) }

func readSecret(name string, keys *reader) assertion {
	o := newObject(objects.Secret, name, keys)
	o.Keys = keys.list("keys")
	for i, key := range o.Keys {
		// The item is not repeated, since a mistaken one may hold the value.
		keys.require(isKeyName(key), "keys", "takes names only, such as DATABASE_URL, and item %d is none", i+1)
	}
	return o
}

func isKeyName(key string) bool { return isMadeOf(key, 256, "_") }

func readQueue(name string, keys *reader) assertion {
	o := newObject(objects.Queue, name, keys)
	o.most = keys.number("max_length", 0, maxObjectLoad)
	return o
}

func readFunction(path string, keys *reader) assertion {
	app, name, _ := strings.Cut(path, "/")
	keys.require(isObjectName(app) && isMadeOf(name, 256, "._-"), "function",
		`is %q, but must be APP/NAME, such as "shop/checkout", "shop/Model" or "shop/Model.predict"`, path)
	return object{objects.Object{Kind: objects.Function, Name: path}, keys.number("max_backlog", 0, maxObjectLoad)}
}

func (o object) value() string         { return o.Name }
func (o object) questions() []question { return nil }

func (o object) judge(*answers) finding {
	return look(fault.Ours("doctor")).couldNotLook("only the doctor of a Modal target asks this")
}

// IsObject reports whether a check is about something that a provider keeps under a name.
func (c Check) IsObject() bool {
	_, is := c.assertion.(object)
	return is
}

// SplitObjects separates the checks of named objects from those that the probe answers.
func SplitObjects(checks []Check) (ofObjects, probed []Check) {
	for _, check := range checks {
		if check.IsObject() {
			ofObjects = append(ofObjects, check)
		} else {
			probed = append(probed, check)
		}
	}
	return ofObjects, probed
}

// Objects says what to look up for each check of an object.
func Objects(ofObjects []Check) []objects.Object {
	wanted := make([]objects.Object, len(ofObjects))
	for i, check := range ofObjects {
		wanted[i] = check.assertion.(object).Object
		wanted[i].OnlyPresence = check.absent
	}
	return wanted
}

// JudgeObjects returns the outcome of each check of an object, from its sighting.
func JudgeObjects(ofObjects []Check, seen []objects.Sighting) []report.Check {
	known := subjects()
	outcomes := make([]report.Check, len(ofObjects))
	for i, check := range ofObjects {
		o := check.assertion.(object)
		o.OnlyPresence = check.absent
		outcomes[i] = check.conclude(o.judgeSighting(seen[i]), known[check.Subject])
	}
	return outcomes
}

func (o object) judgeSighting(seen objects.Sighting) finding {
	f := look(modalCommand(seen.Environment, "%s list", string(o.Kind)))
	if o.Kind == objects.Function {
		f.next = modalCommand(seen.Environment, "app list")
	}
	f.byClient = true
	switch seen.Presence {
	case objects.Missing:
		return f.is(missing, "%s", seen.Found)
	case objects.Between:
		return f.is(between, "%s", seen.Found)
	case objects.Present:
		return o.judgePresent(f.is(present, "%s", seen.Found), seen)
	}
	return f.couldNotLook(seen.Problem)
}

func (o object) judgePresent(f finding, seen objects.Sighting) finding {
	needsFigures := o.Kind != objects.Queue || o.most >= 0
	switch {
	case o.OnlyPresence:
	case seen.Problem != "" && needsFigures:
		return f.couldNotLook(seen.Found + ", but " + seen.Problem)
	case seen.Problem != "":
		f.found += "; its length is not known"
	case o.Kind == objects.Secret:
		f.expect(len(seen.MissingKeys) == 0, "it lacks %s", few(seen.MissingKeys))
	case o.Kind == objects.Queue:
		f.found += fmt.Sprintf(", with a length of %d", seen.Length)
		f.measures = []report.Measure{{Name: "queue_items", Value: float64(seen.Length)}}
		f.expect(o.allows(seen.Length), "its length is %d; expected at most %d", seen.Length, o.most)
	case o.Kind == objects.Function:
		app, _, _ := strings.Cut(o.Name, "/")
		f.next = modalCommand(seen.Environment, "app logs %s", app)
		return o.judgeLoad(f, seen.Load)
	}
	return f
}

func (o object) allows(count int) bool { return o.most < 0 || int64(count) <= o.most }

func (o object) judgeLoad(f finding, load objects.Load) finding {
	f.found += fmt.Sprintf("; backlog %d, runners %d", load.Backlog, load.Runners)
	if load.Whole.Errored > 0 {
		f.found += "; " + describeErrors(load.Whole)
	}
	f.measures = []report.Measure{
		{Name: "function_backlog_inputs", Value: float64(load.Backlog)},
		{Name: "function_runners", Value: float64(load.Runners)},
		{Name: "function_container_errors", Value: float64(load.Whole.Errored)},
	}
	period, isFailing := failingPeriod(load)
	f.expect(!isFailing, "its containers are failing to start: %s, and no input succeeded", describeErrors(period))
	f.expect(load.Backlog == 0 || load.Runners > 0, "its backlog of %d has no runner", load.Backlog)
	f.expect(o.allows(load.Backlog), "its backlog is %d; expected at most %d", load.Backlog, o.most)
	return f
}

// failingPeriod finds a crash loop, which no field of Modal's names.
func failingPeriod(load objects.Load) (period objects.Period, isFailing bool) {
	if isCrashing(load.Recent) {
		return load.Recent, true
	}
	// Modal backs off, and starts nothing while no input waits. So a quiet spell is no recovery without a runner.
	hasRecovered := load.Recent.Errored == 0 && load.Runners > 0
	return load.Whole, isCrashing(load.Whole) && !hasRecovered
}

// isCrashing needs two errors, since one container can be lost to a bad machine.
func isCrashing(p objects.Period) bool {
	return p.Succeeded == 0 && p.Errored >= 2 && 2*p.Errored >= p.Started
}

func describeErrors(p objects.Period) string {
	return fmt.Sprintf("%d of its containers ended in error in the last %s", p.Errored, units.About(p.Length))
}

// modalCommand is a command of Modal's own program.
func modalCommand(environment, format string, words ...string) report.Next {
	if environment == "" {
		return fault.OnClient("modal "+format, words...)
	}
	return fault.OnClient("modal "+format+" --env %s", append(slices.Clip(words), environment)...)
}
