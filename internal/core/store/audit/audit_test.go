package audit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// logOf returns a log of some records, and its lines.
func logOf(t testing.TB, count int) (*Log, [][]byte) {
	t.Helper()
	log, records := Open(state.Home{Dir: t.TempDir()}), make([]Record, count)
	for i := range records {
		records[i] = Record{Action: "doctor", Target: fmt.Sprint("web", i)}
	}
	if err := log.Append(records...); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(log.path())
	return log, slices.Collect(bytes.Lines(data))
}

func (l *Log) all() (records []Record, err error) {
	_, err = l.Read(func(record Record) { records = append(records, record) })
	return records, err
}

func TestTamperingShowsAndALaterAppendDoesNotHideIt(t *testing.T) {
	for name, test := range map[string]struct {
		line  int
		alter func([][]byte) [][]byte
	}{
		"edited":        {2, func(l [][]byte) [][]byte { l[1] = bytes.Replace(l[1], []byte("web1"), []byte("web9"), 1); return l }},
		"field added":   {2, func(l [][]byte) [][]byte { l[1] = bytes.Replace(l[1], []byte("{"), []byte(`{"a":1,`), 1); return l }},
		"first removed": {1, func(l [][]byte) [][]byte { return l[1:] }},
		"one removed":   {2, func(l [][]byte) [][]byte { return slices.Delete(l, 1, 2) }},
		"last removed":  {4, func(l [][]byte) [][]byte { return l[:3] }},
		"emptied":       {1, func([][]byte) [][]byte { return nil }},
		"swapped":       {2, func(l [][]byte) [][]byte { l[1], l[2] = l[2], l[1]; return l }},
		"repeated":      {3, func(l [][]byte) [][]byte { return slices.Insert(l, 1, l[1]) }},
		"huge line":     {2, func(l [][]byte) [][]byte { return slices.Insert(l, 1, append(make([]byte, 3*maxLine), '\n')) }},
		"last resealed": {4, func(l [][]byte) [][]byte {
			record, _ := unseal(bytes.TrimSpace(l[3]))
			record.Target = "other"
			l[3], _ = record.seal()
			return l
		}},
	} {
		log, lines := logOf(t, 4)
		os.WriteFile(log.path(), slices.Concat(test.alter(lines)...), 0o600)
		if _, err := log.all(); !fault.Is(err, report.AuditBroken) || !strings.Contains(err.Error(), fmt.Sprintf("jsonl:%d:", test.line)) {
			t.Errorf("%s: got %v, want a break at line %d", name, err, test.line)
		}
		log.Append(Record{Action: "later"})
		if records, err := log.all(); !fault.Is(err, report.AuditBroken) || records[len(records)-1].Action != "later" {
			t.Errorf("%s, after an append: got %v", name, err)
		}
	}
}

func TestALineTornAtAnyByteLosesNothingBeforeIt(t *testing.T) {
	log, lines := logOf(t, 3)
	second, _ := unseal(bytes.TrimSpace(lines[1]))
	for cut := 1; cut < len(lines[2]); cut += 1 + min(40, (len(lines[2])-cut)/2) {
		os.WriteFile(log.path(), slices.Concat(lines[0], lines[1], lines[2][:cut]), 0o600)
		log.writeHead(link{second.Seq, second.Hash})
		if records, err := log.all(); err != nil || len(records) < 2 {
			t.Fatalf("cut at %d: %d records, %v", cut, len(records), err)
		}
		log.Append(Record{Action: "later"})
		want, torn := 3, cut
		if cut == len(lines[2])-1 { // only its newline is missing
			want, torn = 4, 0
		}
		if records, err := log.all(); err != nil || len(records) != want || records[want-1].TornBytes != torn {
			t.Fatalf("cut at %d, after an append: %+v, %v", cut, records, err)
		}
	}
}

func TestATornHeadDoesNotBreakTheChain(t *testing.T) {
	log, lines := logOf(t, 2)
	first, _ := unseal(bytes.TrimSpace(lines[0]))
	older := headWithChecksum(link{first.Seq, first.Hash})
	newer, _ := os.ReadFile(log.headPath())
	for cut := 0; cut < len(newer); cut += 3 {
		cutShort := newer[:cut]
		mixed := slices.Concat(newer[:cut], older[cut:])
		zeroed := slices.Concat(newer[:cut], make([]byte, 200))
		for _, head := range [][]byte{cutShort, mixed, zeroed} {
			os.WriteFile(log.path(), slices.Concat(lines...), 0o600)
			os.WriteFile(log.headPath(), head, 0o600)
			if _, err := log.all(); err != nil {
				t.Fatalf("with the head %q: %v", head, err)
			}
			log.Append(Record{Action: "later"})
			if records, err := log.all(); err != nil || len(records) != 3 || log.readHead().seq != 3 {
				t.Fatalf("after an append to the head %q: %d records, %v", head, len(records), err)
			}
		}
	}
}

func TestAHeadWithNoChecksumStillShowsACut(t *testing.T) {
	log, lines := logOf(t, 2)
	os.WriteFile(log.headPath(), headLine(log.readHead()), 0o600)
	os.WriteFile(log.path(), lines[0], 0o600)
	if _, err := log.all(); !fault.Is(err, report.AuditBroken) {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentWritersKeepOneChain(t *testing.T) {
	shared, _ := logOf(t, 1)
	var writers sync.WaitGroup
	for i := range 40 {
		log := []*Log{shared, Open(shared.home)}[i%2]
		writers.Go(func() {
			if err := log.Append(Record{Action: "smoke"}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if records, err := shared.all(); len(records) != 41 || err != nil {
		t.Errorf("%d records, %v", len(records), err)
	}
}

func TestParametersAreRedactedAndBounded(t *testing.T) {
	log, _ := logOf(t, 1)
	log.Append(Record{Params: "API_TOKEN=" + "k3Jd8s0Qm1Zx \x1b[2J" + strings.Repeat("é", 1<<20)})
	records, err := log.all()
	if last := records[1]; err != nil || strings.ContainsAny(last.Params, "\x1bZ") || len(last.Params) > 1024 || last.Redaction == "" {
		t.Errorf("got %+v, %v", last, err)
	}
}

func TestANewerLogIsNotAppendedTo(t *testing.T) {
	log, lines := logOf(t, 1)
	newer := append(lines[0], `{"version":2,"seq":"two"}`+"\n"...)
	os.WriteFile(log.path(), newer, 0o600)
	err := log.Append(Record{})
	if after, _ := os.ReadFile(log.path()); !errors.Is(err, fault.ErrNewer) || !bytes.Equal(after, newer) {
		t.Errorf("got %v, and the log is %s", err, after)
	}
}

// The two figures should be level.
func BenchmarkAppend(b *testing.B) {
	for _, length := range []int{1, 100_000} {
		b.Run(fmt.Sprint("after=", length), func(b *testing.B) {
			log, _ := logOf(b, length)
			for b.Loop() {
				log.Append(Record{Action: "doctor"})
			}
		})
	}
}

func TestALongRecordIsContinuedLikeAnyOther(t *testing.T) {
	log, _ := logOf(t, 30)
	text := strings.Repeat("word ", maxField)
	log.Append(Record{Actor: text, Target: text, Action: text, Run: text, Params: text})
	os.Remove(log.headPath()) // The head would stand in for a line that was misread.
	log.Append(Record{Action: "later"})
	if records, err := log.all(); err != nil || len(records) != 32 {
		t.Errorf("%d records, %v", len(records), err)
	}
}
