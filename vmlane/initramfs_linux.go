package vmlane

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

//go:embed guest/launch.sh
var launchScript string

// keepUnused is how long the cache keeps an initramfs that no run asks for.
const keepUnused = 30 * 24 * time.Hour

// guestParts are what an initramfs is made of, besides our constants.
type guestParts struct {
	agent   string
	busybox string   // a path
	modules []string // paths, in the order of loading
}

// cachedInitramfs returns the path of a file that is named by the hash of all that went into it.
// A file that does not match its name is written again.
func cachedInitramfs(cache string, parts guestParts) (string, error) {
	archive, err := buildInitramfs(parts)
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, fmt.Sprintf("%x.cpio", sha256.Sum256(archive)))
	if cached, _ := os.ReadFile(path); bytes.Equal(cached, archive) {
		return path, os.Chtimes(path, time.Time{}, time.Now())
	}
	earlier, _ := os.ReadDir(cache)
	for _, entry := range earlier {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepUnused {
			os.Remove(filepath.Join(cache, entry.Name()))
		}
	}
	return path, state.WriteFile(path, archive, 0o644)
}

func buildInitramfs(parts guestParts) ([]byte, error) {
	var a cpio
	for folder := range strings.FieldsSeq(
		"dev proc sys root data image modules guest guest/bin guest/etc safe-dev safe-dev/shm") {
		a.add(folder, syscall.S_IFDIR|0o755, 0, 0, nil)
	}
	a.add("dev/console", syscall.S_IFCHR|0o600, 5, 1, nil)
	for _, device := range []struct {
		name  string
		minor int
	}{{"null", 3}, {"zero", 5}, {"full", 7}, {"random", 8}, {"urandom", 9}} {
		a.add("safe-dev/"+device.name, syscall.S_IFCHR|0o666, 1, device.minor, nil)
	}
	a.link("safe-dev/fd", "/proc/self/fd")
	for number, name := range []string{"stdin", "stdout", "stderr"} {
		a.link("safe-dev/"+name, fmt.Sprint("/proc/self/fd/", number))
	}
	a.file("init", 0o755, []byte(parts.agent))
	a.file("launch.sh", 0o644, []byte(launchScript))
	a.file("dial", 0o755, dialProgram())
	a.file("guest/etc/passwd", 0o644, []byte("nobody:x:65534:65534:nobody:/tmp:/bin/sh\n"))
	a.file("guest/etc/group", 0o644, []byte("nogroup:x:65534:\n"))
	a.file("guest/etc/hosts", 0o644, []byte("127.0.0.1 localhost\n"))
	busybox, err := os.ReadFile(parts.busybox)
	if err != nil {
		return nil, err
	}
	a.file("guest/bin/busybox", 0o755, busybox)
	for i, path := range parts.modules {
		name, module, err := readModule(path)
		if err != nil {
			return nil, err
		}
		a.file(fmt.Sprintf("modules/%02d-%s", i, name), 0o644, module)
	}
	a.add("TRAILER!!!", 0, 0, 0, nil)
	return a.Bytes(), nil
}

// readModule unpacks a module that is compressed with zstd, which BusyBox's insmod can't read.
func readModule(path string) (name string, module []byte, err error) {
	name, isZstd := strings.CutSuffix(filepath.Base(path), ".zst")
	module, err = os.ReadFile(path)
	if err != nil || !isZstd {
		return name, module, err
	}
	if module, err = zstd.DecodeTo(nil, module); err != nil {
		return "", nil, &fs.PathError{Op: "unpack", Path: path, Err: err}
	}
	return name, module, nil
}

// A cpio is an archive in the kernel's "newc" format. Everything in it is root's, and has no date.
type cpio struct {
	bytes.Buffer
	inodes int
}

func (a *cpio) file(name string, mode int, contents []byte) {
	a.add(name, syscall.S_IFREG|mode, 0, 0, contents)
}

func (a *cpio) link(name, target string) { a.add(name, syscall.S_IFLNK|0o777, 0, 0, []byte(target)) }

func (a *cpio) add(name string, mode, major, minor int, contents []byte) {
	a.inodes++
	a.WriteString("070701")
	for _, field := range []int{a.inodes, mode, 0, 0, 1, 0, len(contents), 0, 0, major, minor, len(name) + 1, 0} {
		fmt.Fprintf(a, "%08x", field)
	}
	for _, part := range [][]byte{[]byte(name + "\x00"), contents} {
		a.Write(part)
		a.Write(make([]byte, -a.Len()&3))
	}
}
