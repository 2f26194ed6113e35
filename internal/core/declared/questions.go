package declared

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
)

const (
	usualSeconds = 5
	// batchSeconds is for a question about many names. It leaves the script time to ask again one by one.
	batchSeconds = 8
	// The script answers the records of one wave side by side. A batch of files may need many processes.
	waveWeight, fileBatchWeight = 64, 16

	// maxInput keeps the records within what a system takes as a program's arguments.
	maxInput = 768 << 10
)

// A question is one thing that the probe is asked. It holds no expectation, unless
// that must be compared on the target so that no contents leave it.
type question struct {
	kind   string // the script has a function ask_KIND
	fields string // encoded, with commas between
	// batch is how many questions of this kind share a record. Such a question has one field at most.
	batch   int
	seconds int
	class   capability.Class // that the manifest must allow, if any
	script  script           // that is asked it
}

// A script is a version of the probe. An authorize line from the release is bound to a digest of the very
// questions that the release asked. So such a question never changes its kind, its fields or its seconds.
type script int

const (
	anyScript script = iota
	todaysScript
	releasedScript
)

// onlyToday marks a question that the released script does not know. Under an old line its reply has a problem.
func (q question) onlyToday() question {
	q.script = todaysScript
	return q
}

// onlyReleased marks a question that today's script has no more use for.
func (q question) onlyReleased() question {
	q.script = releasedScript
	return q
}

// alone is a question with a record and a time limit of its own.
func alone(kind string, seconds int, fields ...string) question {
	encoded := make([]string, len(fields))
	for i, field := range fields {
		encoded[i] = Encode(field)
	}
	return question{kind: kind, fields: strings.Join(encoded, ","), batch: 1, seconds: seconds}
}

// batched is a question that a tool can answer for many names at once.
func batched(kind, name string) question {
	return question{kind: kind, fields: Encode(name), batch: 100, seconds: batchSeconds}
}

// fromTable is a question that is answered by searching a table, which is read once for all names.
func fromTable(kind, name string) question {
	q := batched(kind, name)
	q.batch = 1000
	return q
}

func (q question) needs(class capability.Class) question {
	q.class = class
	return q
}

// Encode leaves only characters that mean nothing to a shell or a tool. Each other byte
// becomes an escape for printf %b. So a record is printable ASCII, and splits at commas and spaces.
func Encode(text string) string {
	var encoded strings.Builder
	for i := range len(text) {
		c := text[i]
		isAlphanumeric := ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z') || ('0' <= c && c <= '9')
		if isAlphanumeric || strings.IndexByte("/._:@+=", c) >= 0 || (c == '-' && i > 0) {
			encoded.WriteByte(c)
		} else {
			fmt.Fprintf(&encoded, `\0%03o`, c)
		}
	}
	return encoded.String()
}

// Questions are what the probe is asked for a list of checks.
type Questions struct {
	// Input is the probe's input, and what an authorize line is bound to. It is empty if there is nothing to ask.
	// It does not depend on the order of the checks.
	Input string

	places map[question]place
}

// A place is a question's record, and its position there, both counted from 1.
type place struct{ record, position int }

// Ask returns the questions of some checks, for today's script.
func Ask(checks []Check) Questions { return askAllBut(releasedScript, checks) }

// AskReleased returns the questions that the release would have asked.
func AskReleased(checks []Check) Questions { return askAllBut(todaysScript, checks) }

func askAllBut(other script, checks []Check) Questions {
	var all []question
	for _, check := range checks {
		all = append(all, check.assertion.questions()...)
	}
	return arrange(slices.DeleteFunc(all, func(q question) bool { return q.script == other }))
}

// CheckSize fails if the questions are too large to be sent.
func (q Questions) CheckSize() error {
	if len(q.Input) > maxInput {
		return fmt.Errorf("its checks take %d KiB to ask, and the limit is %d KiB", len(q.Input)>>10, maxInput>>10)
	}
	return nil
}

// arrange writes the records: NUMBER,KIND,SECONDS,FIELD,… The word "wait" ends a wave.
func arrange(all []question) Questions {
	// Batches come first, so that they never wait for a silent server.
	slices.SortFunc(all, func(a, b question) int {
		return cmp.Or(cmp.Compare(b.batch, a.batch), cmp.Compare(a.kind, b.kind), cmp.Compare(a.fields, b.fields),
			cmp.Compare(a.seconds, b.seconds), cmp.Compare(a.class, b.class))
	})
	result := Questions{places: map[question]place{}}
	var words []string
	weight := 0
	for i, record := range recordsOf(slices.Compact(all)) {
		first := record[0]
		if weight >= waveWeight {
			words = append(words, "wait")
			weight = 0
		}
		weight++
		if first.kind == "files" {
			weight += fileBatchWeight
		}
		fields := []string{strconv.Itoa(i + 1), first.kind, strconv.Itoa(first.seconds)}
		for position, q := range record {
			result.places[q] = place{i + 1, position + 1}
			fields = append(fields, q.fields)
		}
		words = append(words, strings.Join(fields, ","))
	}
	result.Input = strings.Join(words, " ")
	return result
}

func recordsOf(sorted []question) (records [][]question) {
	// Linux takes at most 128 KiB as one argument.
	const maxRecord = 96 << 10
	size := 0
	for _, q := range sorted {
		last := len(records) - 1
		size += len(q.fields) + 1
		if last < 0 || records[last][0].kind != q.kind || len(records[last]) == q.batch || size > maxRecord {
			records = append(records, nil)
			last++
			size = len(q.fields)
		}
		records[last] = append(records[last], q)
	}
	return records
}
