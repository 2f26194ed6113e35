//go:build unix

package transfer

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func file(name string, size int64) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o6777}
}

func folder(name string) tar.Header { return tar.Header{Typeflag: tar.TypeDir, Name: name} }

func link(kind byte, name, to string) tar.Header {
	return tar.Header{Typeflag: kind, Name: name, Linkname: to}
}

func archiveOf(entries ...tar.Header) *bytes.Buffer {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, entry := range append([]tar.Header{folder("./")}, entries...) {
		archive.WriteHeader(&entry)
		archive.Write(bytes.Repeat([]byte("x"), int(entry.Size)))
	}
	archive.Close()
	return &buffer
}

func TestABadArchiveChangesNothing(t *testing.T) {
	whole := archiveOf(file("a", 10)).Bytes()
	for name, test := range map[string]struct {
		archive io.Reader
		words   string
	}{
		"absolute":          {archiveOf(file("/a", 1)), "not a name inside"},
		"parent":            {archiveOf(file("../beside", 1)), "not a name inside"},
		"out and back":      {archiveOf(folder("a"), file("a/../b", 1)), "not a name inside"},
		"through a link":    {archiveOf(link(tar.TypeSymlink, "a", "../.."), file("a/beside", 1)), "not in a folder"},
		"over a link":       {archiveOf(link(tar.TypeSymlink, "a", "../../beside"), file("a", 1)), "twice"},
		"hard link outside": {archiveOf(link(tar.TypeLink, "a", "../../beside")), "is a link"},
		"through a pipe":    {archiveOf(link(tar.TypeFifo, "a", ""), file("a/b", 1)), "not in a folder"},
		"unknown kind":      {archiveOf(link('Z', "a", "")), "no kind of file"},
		"too large":         {archiveOf(file("a", 60), file("b", 60)), "more than 100"},
		"large by links":    {archiveOf(file("a", 60), link(tar.TypeLink, "b", "a")), "more than 100"},
		"too many":          {archiveOf(file("a", 0), file("b", 0), file("c", 0), file("d", 0), file("e", 0)), "more than 4 entries"},
		"endless padding":   {io.MultiReader(archiveOf(), bytes.NewReader(make([]byte, 1<<20))), "more than 100"},
		"cut short":         {bytes.NewReader(whole[:1030]), "damaged"},
		"no archive":        {strings.NewReader(""), "empty"},
		"its source failed": {io.MultiReader(bytes.NewReader(whole), iotest.ErrReader(fault.New(report.BackendUnavailable, report.Next{}, "tar died"))), "tar died"},
	} {
		t.Run(name, func(t *testing.T) {
			root := testenv.Plant(t, map[string]string{"beside": "mine", "copy/old": "kept"})
			before := testenv.Tree(root)
			if err := ReplaceContents(filepath.Join(root, "copy"), test.archive, caps{bytes: 100, entries: 4}); !strings.Contains(fmt.Sprint(err), test.words) {
				t.Errorf("got %v", err)
			}
			testenv.WantTree(t, root, before)
		})
	}
}

func TestAFetchedFileIsNeverSetuidOrOpenToOthers(t *testing.T) {
	root := t.TempDir()
	if err := ReplaceContents(root, archiveOf(file("./a", 1)), FolderCaps); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(filepath.Join(root, "a")); err != nil || info.Mode()&^0o055 != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestPipesAndDevicesComeBackAsPipesBesideTheResults(t *testing.T) {
	root := t.TempDir()
	archive := archiveOf(link(tar.TypeFifo, "pipe", ""), link(tar.TypeLink, "twin", "pipe"), link(tar.TypeChar, "device", ""), file("result", 3))
	if err := ReplaceContents(root, archive, FolderCaps); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"pipe", "twin", "device"} {
		if info, err := os.Lstat(filepath.Join(root, name)); err != nil || info.Mode() != os.ModeNamedPipe|0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	if text, _ := os.ReadFile(filepath.Join(root, "result")); string(text) != "xxx" {
		t.Errorf("the result holds %q", text)
	}
}

func TestNoArchiveReachesOutsideItsFolder(t *testing.T) {
	root := testenv.Plant(t, map[string]string{"beside": "mine", "copy/old": "kept"})
	name := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "b", ".", "..", "beside", ""}), 1, 3), func(parts []string) string { return strings.Join(parts, "/") })
	entry := rapid.Custom(func(t *rapid.T) tar.Header {
		kind := rapid.SampledFrom([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink}).Draw(t, "kind")
		return link(kind, name.Draw(t, "name"), rapid.SampledFrom([]string{"a", "../..", "../../beside", root}).Draw(t, "to"))
	})
	testenv.Property(t, func(t *rapid.T) {
		ReplaceContents(filepath.Join(root, "copy"), archiveOf(rapid.SliceOfN(entry, 1, 4).Draw(t, "entries")...), FolderCaps)
		after := testenv.Tree(root)
		for name := range after {
			if (name != "beside" && !strings.HasPrefix(name, "copy")) || after["beside"] != "mine" {
				t.Fatal(after)
			}
		}
	})
}
