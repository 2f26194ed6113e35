package state

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// busyDir is a folder with another writer at work, so its spares are kept.
func busyDir(t *testing.T) string {
	dir, pool := t.TempDir(), &spares{}
	sparesByDir.Store(dir, pool)
	pool.join()
	return dir
}

func TestSwapRecordChangesNoOtherName(t *testing.T) {
	home := Home{busyDir(t)}
	path := home.Path("record")
	write := func(text string) {
		t.Helper()
		err := SwapRecord(path, text)
		if got, _ := os.ReadFile(path); err != nil || string(got) != strconv.Quote(text)+"\n" {
			t.Fatalf("wrote %q, and read %q: %v", text, got, err)
		}
	}
	for _, text := range []string{"the first, and the longest", "the second", "third"} {
		write(text)
	}
	os.Link(path, home.Path("backup"))
	for _, text := range []string{"fourth", "fifth", "sixth"} {
		write(text)
	}
	if got, _ := os.ReadFile(home.Path("backup")); string(got) != `"third"`+"\n" {
		t.Errorf("the backup holds %q", got)
	}
}

func TestASlowReaderGetsTheRecordThatItOpened(t *testing.T) {
	path := busyDir(t) + "/record"
	SwapRecord(path, "first")
	reader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	for _, text := range []string{"second", "third"} {
		if err := SwapRecord(path, text); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := io.ReadAll(reader); string(got) != `"first"`+"\n" {
		t.Errorf("it read %q", got)
	}
}

func TestRecordsThatAreSwappedAtOnceStayApartAndLeaveNoSpare(t *testing.T) {
	const records, rounds = 200, 4
	dir := t.TempDir()
	text := func(record, round int) string { return strings.Repeat(fmt.Sprint(record, "."), 1+(record*round)%2000) }
	var writing sync.WaitGroup
	for record := range records {
		writing.Go(func() {
			path := filepath.Join(dir, strconv.Itoa(record))
			for round := range rounds {
				err := SwapRecord(path, text(record, round))
				if got, _ := os.ReadFile(path); err != nil || string(got) != strconv.Quote(text(record, round))+"\n" {
					t.Errorf("record %d holds %.20q in round %d: %v", record, got, round, err)
				}
			}
		})
	}
	writing.Wait()
	if entries, _ := os.ReadDir(dir); len(entries) != records {
		t.Errorf("%d files are left", len(entries))
	}
}
