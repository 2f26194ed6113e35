package textfile

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func inUTF16(order binary.AppendByteOrder, text string) (data []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

func TestAnyWayOfSavingGivesTheCleanText(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		clean := rapid.StringMatching(`[a-z#][a-z =\t\né𝄞]{0,40}`).Draw(t, "text")
		ending := rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\r\r\n"}).Draw(t, "ending")
		text := strings.ReplaceAll(clean, "\n", ending)
		marked := "\uFEFF" + text
		for _, saved := range [][]byte{
			[]byte(text), []byte(marked), inUTF16(binary.LittleEndian, marked), inUTF16(binary.BigEndian, marked),
		} {
			if got, err := Clean(saved); string(got) != clean || err != nil {
				t.Fatalf("%q gives %q, %v", saved, got, err)
			}
		}
	})
}

func TestAFileThatIsNotTextIsToldWhy(t *testing.T) {
	wide := string(inUTF16(binary.LittleEndian, "\uFEFFa = 1\n"))
	for text, want := range map[string]string{
		wide[2:]:         "UTF-16 without a byte order mark",
		wide + "b=12\n":  "UTF-8 is added to UTF-16",
		"b = 2\n" + wide: "line 2",
	} {
		if _, err := Clean([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestReadTakesOnlyRegularFilesWithinTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	os.WriteFile(path, make([]byte, 1025), 0o600)
	if data, err := Read(path, 1025); len(data) != 1025 || err != nil {
		t.Errorf("got %d bytes, %v", len(data), err)
	}
	for path, want := range map[string]string{path: "limit of 1 KiB", os.DevNull: "not a regular file", filepath.Dir(path): "not a regular file"} {
		if _, err := Read(path, 1024); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}
