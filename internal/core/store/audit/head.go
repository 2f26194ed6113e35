package audit

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"os"
)

// A link is a record's place in the chain. The next record continues from it.
type link struct {
	seq  int64
	hash string
}

// headLine is the first line of the head file.
func headLine(last link) []byte {
	return fmt.Appendf(nil, "v%d %019d %s\n", version, last.seq, last.hash)
}

// headWithChecksum is the whole head file. The checksum shows a write that stopped partway
// and left a mix of the old and the new head.
func headWithChecksum(last link) []byte {
	line := headLine(last)
	return fmt.Appendf(line, "crc32 %08x\n", crc32.ChecksumIEEE(line))
}

// writeHead notes the log's last record in the head file.
//
// It does not sync, and it ignores errors. The records are already on disk, and a head that
// is old, torn or missing only means that lines cut from the end would go unnoticed.
func (l *Log) writeHead(last link) {
	file, err := os.OpenFile(l.headPath(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	head := headWithChecksum(last)
	file.Write(head)
	file.Truncate(int64(len(head)))
}

// readHead returns the zero link if the head file is missing or damaged.
func (l *Log) readHead() link {
	data, err := os.ReadFile(l.headPath())
	if err != nil {
		return link{}
	}
	var head link
	_, err = fmt.Sscanf(string(data), "v1 %d %s\n", &head.seq, &head.hash)
	if err != nil || len(head.hash) != 2*sha256.Size {
		return link{}
	}
	// The first release wrote no checksum.
	if bytes.Equal(data, headWithChecksum(head)) || bytes.Equal(data, headLine(head)) {
		return head
	}
	return link{}
}
