package audit

import (
	"bytes"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/redact"
)

const (
	// maxLine is the longest line that counts as a record. It bounds how much of the log an append reads.
	maxLine = 64 << 10
	// maxField is the length at which a record's free text is cut.
	maxField = 1024
)

// A Log appends to one home's audit file. It is safe for concurrent use.
type Log struct {
	home state.Home

	writing sync.Mutex // held while a batch is written; guards busy
	busy    bool       // another caller came during the last write

	mu      sync.Mutex // guards waiting
	waiting *batch
}

// A batch holds the records that arrived during the previous write.
// They are synced together, because the sync is most of an append's cost.
type batch struct {
	records []Record
	written bool
	err     error
}

// Open returns the log of a home. It touches no file.
func Open(home state.Home) *Log { return &Log{home: home} }

func (l *Log) path() string     { return l.home.Path("state", "audit.jsonl") }
func (l *Log) headPath() string { return l.home.Path("state", "audit.head") }

// Append adds records to the log, and returns once they are synced to disk.
func (l *Log) Append(records ...Record) error {
	joined := l.joinBatch(records)

	// The first caller to get the lock writes the batch for all who joined it.
	l.writing.Lock()
	defer l.writing.Unlock()
	if !joined.written {
		if l.busy {
			time.Sleep(state.BusyPause)
		}
		l.closeBatch()
		joined.err = l.write(joined.records)
		joined.written = true
		l.busy = len(joined.records) > len(records) || l.hasWaiting()
	}
	return joined.err
}

func (l *Log) joinBatch(records []Record) *batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting == nil {
		l.waiting = &batch{}
	}
	l.waiting.records = append(l.waiting.records, records...)
	return l.waiting
}

func (l *Log) hasWaiting() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting != nil
}

// closeBatch makes later records start a new batch.
func (l *Log) closeBatch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = nil
}

func (l *Log) write(records []Record) error {
	unlock, err := l.home.Lock("audit")
	if err != nil {
		return err
	}
	defer unlock()
	file, err := os.OpenFile(l.path(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return state.Unavailable(l.path(), err)
	}
	defer file.Close()
	end, err := l.readEnd(file)
	if err != nil {
		return err
	}
	lines, last, err := chainAfter(end, records)
	if err != nil {
		return err
	}
	if err := replaceFrom(file, end.offset, end.size, lines); err != nil {
		return state.Unavailable(l.path(), err)
	}
	if end.size == 0 {
		state.SyncDir(l.home.Path("state"))
	}
	l.writeHead(last)
	return nil
}

// chainAfter returns the lines that continue the log with these records, and the link of the last one.
func chainAfter(end logEnd, records []Record) ([]byte, link, error) {
	var lines []byte
	if end.needsNewline {
		lines = append(lines, '\n')
	}
	last := end.last
	for i, record := range records {
		record.Version = version
		record.Seq = last.seq + 1
		record.Prev = last.hash
		record.Time = time.Now().UTC()
		record.TornBytes = 0
		if i == 0 {
			record.TornBytes = end.tornBytes
		}
		record.redact()
		line, err := record.seal()
		if err != nil {
			return nil, link{}, err
		}
		lines = append(lines, line...)
		last = link{record.Seq, record.Hash}
	}
	return lines, last, nil
}

// redact removes secrets from the record's free text, and cuts it to length.
func (r *Record) redact() {
	r.Redaction = redact.Version
	for _, text := range []*string{&r.Actor, &r.Target, &r.Action, &r.Run, &r.Params} {
		clean := redact.String(*text)
		*text = strings.ToValidUTF8(clean[:min(len(clean), maxField)], "")
	}
}

// replaceFrom makes lines the end of the file from offset on. A failed write leaves no part of them.
func replaceFrom(file *os.File, offset, size int64, lines []byte) error {
	if offset < size {
		if err := file.Truncate(offset); err != nil {
			return err
		}
	}
	if _, err := file.WriteAt(lines, offset); err != nil {
		file.Truncate(offset)
		return err
	}
	return file.Sync()
}

// A logEnd says where and how the log continues.
type logEnd struct {
	last         link  // what the next record follows
	size         int64 // of the file
	offset       int64 // where the next record goes
	tornBytes    int   // the length of an unfinished last line, which the next record replaces
	needsNewline bool  // the last line stays, but has no newline
}

func (l *Log) readEnd(file *os.File) (logEnd, error) {
	info, err := file.Stat()
	if err != nil {
		return logEnd{}, state.Unavailable(l.path(), err)
	}
	end := logEnd{size: info.Size(), offset: info.Size()}
	tail, err := readTail(file, end.size, 4<<10)
	if err == nil && bytes.Count(bytes.TrimRight(tail, "\r\n"), []byte("\n")) < 2 {
		tail, err = readTail(file, end.size, 2*maxLine)
	}
	if err != nil {
		return logEnd{}, state.Unavailable(l.path(), err)
	}
	unterminated := lastLine(tail)
	switch {
	case len(unterminated) == 0:
	case isTorn(unterminated):
		// The append that wrote it never returned, so dropping it loses no confirmed record.
		end.tornBytes = len(unterminated)
		end.offset -= int64(len(unterminated))
		tail = tail[:len(tail)-len(unterminated)]
	default:
		end.needsNewline = true
	}
	record, _ := unseal(lastLine(bytes.TrimRight(tail, "\r\n")))
	if record.Version > version {
		return logEnd{}, fault.Newer(l.path(), record.Version, version)
	}
	end.last = link{record.Seq, record.Hash}

	// If the last lines were removed or replaced, the chain continues from the head, so that the damage
	// stays visible. The exception is a torn line that was the head's own record: torn_bytes reports that.
	head := l.readHead()
	headWasTorn := end.tornBytes > 0 && head.seq == end.last.seq+1
	if head.seq > 0 && head.seq >= end.last.seq && !headWasTorn {
		end.last = head
	}
	return end, nil
}

// readTail returns at most the last length bytes of a file of that size.
func readTail(file *os.File, size, length int64) ([]byte, error) {
	tail := make([]byte, min(size, length))
	_, err := file.ReadAt(tail, size-int64(len(tail)))
	return tail, err
}

// isTorn reports whether a line with no newline is what an interrupted append would leave.
func isTorn(line []byte) bool {
	record, err := unseal(line)
	return err != nil && record.Version <= version && len(line) <= maxLine
}

func lastLine(data []byte) []byte { return data[bytes.LastIndexByte(data, '\n')+1:] }
