package audit

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/internal/store/state"
	"github.com/spark-remote/spark-remote/redact"
)

// maxLine bounds a record, so that an append reads a fixed amount of the log.
const maxLine = 64 << 10

// A Log appends to one home's audit file. It is safe for concurrent use.
type Log struct {
	home state.Home

	writing sync.Mutex // held while a batch goes to disk
	mu      sync.Mutex // guards open
	open    *batch
}

// A batch is the records that arrived during the previous write. They share
// one sync, which is most of an append's cost.
type batch struct {
	records []Record
	written bool
	err     error
}

// Open touches no file.
func Open(home state.Home) *Log { return &Log{home: home} }

func (l *Log) path() string     { return l.home.Path("state", "audit.jsonl") }
func (l *Log) headPath() string { return l.home.Path("state", "audit.head") }

// Append returns once the records are safely on disk.
func (l *Log) Append(records ...Record) error {
	l.mu.Lock()
	if l.open == nil {
		l.open = &batch{}
	}
	mine := l.open
	mine.records = append(mine.records, records...)
	l.mu.Unlock()

	l.writing.Lock()
	defer l.writing.Unlock()
	if !mine.written {
		l.mu.Lock()
		l.open = nil
		l.mu.Unlock()
		mine.written, mine.err = true, l.write(mine.records)
	}
	return mine.err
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
	lines := []byte(end.separator)
	for _, record := range records {
		record.Version, record.Seq, record.Prev = version, end.last.seq+1, end.last.hash
		record.Time, record.Redaction = time.Now().UTC(), redact.Version
		record.TornBytes, end.torn = end.torn, 0
		for _, text := range []*string{&record.Actor, &record.Target, &record.Action, &record.Run, &record.Params} {
			clean := redact.String(*text)
			*text = strings.ToValidUTF8(clean[:min(len(clean), 1024)], "")
		}
		line, err := record.seal()
		if err != nil {
			return err
		}
		lines, end.last = append(lines, line...), link{record.Seq, record.Hash}
	}
	if err := replaceFrom(file, end.offset, end.size, lines); err != nil {
		return state.Unavailable(l.path(), err)
	}
	if end.size == 0 {
		state.SyncDir(l.home.Path("state"))
	}
	l.writeHead(end.last)
	return nil
}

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

// A link is what the next record must continue from.
type link struct {
	seq  int64
	hash string
}

// An ending says where and how the log goes on.
type ending struct {
	last         link
	size, offset int64
	torn         int
	separator    string
}

func (l *Log) readEnd(file *os.File) (ending, error) {
	info, err := file.Stat()
	if err != nil {
		return ending{}, state.Unavailable(l.path(), err)
	}
	end := ending{size: info.Size(), offset: info.Size()}
	tail := make([]byte, min(end.size, 2*maxLine))
	if _, err := file.ReadAt(tail, end.size-int64(len(tail))); err != nil {
		return ending{}, state.Unavailable(l.path(), err)
	}
	if fragment := lastLine(tail); len(fragment) > 0 {
		if record, err := unseal(fragment); err == nil || record.Version > version || len(fragment) > maxLine {
			end.separator = "\n"
		} else {
			// No caller was told that this fragment was written.
			end.torn, end.offset = len(fragment), end.size-int64(len(fragment))
			tail = tail[:len(tail)-len(fragment)]
		}
	}
	record, _ := unseal(lastLine(bytes.TrimRight(tail, "\r\n")))
	if record.Version > version {
		return ending{}, fault.Newer(l.path(), record.Version, version)
	}
	end.last = link{record.Seq, record.Hash}
	// Going on from the head keeps a cut or a replaced last line visible for good.
	// A torn line that was the head's own record is owned up to in torn_bytes instead.
	if head := l.readHead(); head.seq > 0 && head.seq >= end.last.seq && (end.torn == 0 || head.seq != end.last.seq+1) {
		end.last = head
	}
	return end, nil
}

func lastLine(data []byte) []byte { return data[bytes.LastIndexByte(data, '\n')+1:] }

// The head is written after the log's sync and needs none of its own: one that
// lags or is missing proves less, but accuses nobody.
func (l *Log) writeHead(last link) {
	if file, err := os.OpenFile(l.headPath(), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		fmt.Fprintf(file, "v%d %019d %s\n", version, last.seq, last.hash)
		file.Close()
	}
}

func (l *Log) readHead() link {
	var head link
	data, _ := os.ReadFile(l.headPath())
	if _, err := fmt.Sscanf(string(data), "v1 %d %s\n", &head.seq, &head.hash); err != nil {
		return link{}
	}
	return head
}
