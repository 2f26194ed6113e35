package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// A Summary describes a log that has been read to its end.
type Summary struct {
	Records  int64  `json:"records"`
	LastHash string `json:"last_hash,omitempty"` // can be kept elsewhere and compared later
	Torn     bool   `json:"torn"`                // a crash left an unfinished last line
}

// Read passes every readable record to visit, oldest first, and checks the chain.
// It reads on after a break in the chain, and returns the first break at the end.
func (l *Log) Read(visit func(Record)) (Summary, error) {
	// Read the head first. If another process appends meanwhile, the log is then ahead of it, which is valid.
	head := l.readHead()
	var summary Summary
	var last link
	var broken error
	breakAt := func(line int, cause string) {
		if broken == nil {
			broken = l.brokenAt(line, cause)
		}
	}
	lines, err := l.eachLine(func(number int, line []byte, whole bool) error {
		record, err := unseal(line)
		switch {
		case record.Version > version:
			return fault.Newer(l.path(), record.Version, version)
		case err != nil && !whole:
			summary.Torn = true
			return nil
		case err != nil:
			breakAt(number, err.Error())
		case record.Seq != last.seq+1 || record.Prev != last.hash:
			breakAt(number, fmt.Sprintf("record %d does not follow record %d; lines were removed, added or moved",
				record.Seq, last.seq))
		case record.Seq == head.seq && record.Hash != head.hash:
			breakAt(number, "it is not the record that was written here")
		}
		if record.Seq > 0 {
			last = link{record.Seq, record.Hash}
			summary.Records++
			visit(record)
		}
		return nil
	})
	if err != nil {
		return summary, err
	}
	// A torn line may be the head's own record, cut short by a failing disk.
	missing := head.seq - last.seq
	if summary.Torn {
		missing--
	}
	if missing > 0 {
		breakAt(lines+1, fmt.Sprintf("the log ends at record %d, but %d were written", last.seq, head.seq))
	}
	summary.LastHash = last.hash
	return summary, broken
}

func (l *Log) brokenAt(line int, cause string) error {
	path := fault.Tilde(l.path())
	around := fmt.Sprintf("%d,%dp", max(line-1, 1), line+1)
	return fault.New(report.AuditBroken, fault.OnClient("sed -n %s %s", around, path),
		"%s:%d: the chain breaks here: %s", path, line, cause)
}

// eachLine passes each line to visit, and says whether it ended with a newline. It returns the number of lines.
func (l *Log) eachLine(visit func(number int, line []byte, whole bool) error) (int, error) {
	file, err := os.Open(l.path())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, state.Unavailable(l.path(), err)
	}
	defer file.Close()
	reader := bufio.NewReaderSize(file, maxLine)
	for number := 1; ; number++ {
		line, err := reader.ReadSlice('\n')
		for errors.Is(err, bufio.ErrBufferFull) {
			line = []byte("too long to be a record\n")
			_, err = reader.ReadSlice('\n')
		}
		if err != nil && err != io.EOF {
			return number, state.Unavailable(l.path(), err)
		}
		if len(line) == 0 {
			return number - 1, nil
		}
		line, whole := bytes.CutSuffix(line, []byte("\n"))
		if err := visit(number, line, whole); err != nil {
			return number, err
		}
	}
}
