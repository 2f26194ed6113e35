package vmlane

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A kernel is a bzImage, or an uncompressed ELF file.
type kernel struct {
	path, release string
	isBzImage     bool
	// moduleDir is empty if none was found. A kernel with its drivers built in needs none.
	moduleDir string
}

var (
	number        = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+`) })
	releaseInFile = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d[\w.+~-]*`) })
)

// newestKernel returns "" if the folder has none.
func newestKernel(folder string) string {
	paths, _ := filepath.Glob(filepath.Join(folder, "vmlinuz-*"))
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path, "rescue") })
	if len(paths) == 0 {
		return ""
	}
	version := func(path string) (numbers []int) {
		for _, text := range number().FindAllString(filepath.Base(path), -1) {
			n, _ := strconv.Atoi(text)
			numbers = append(numbers, n)
		}
		return numbers
	}
	return slices.MaxFunc(paths, func(a, b string) int { return slices.Compare(version(a), version(b)) })
}

// readKernel goes by the release that is in the file, since a module fits no other.
func readKernel(path string) (kernel, error) {
	file, err := os.Open(path)
	if err != nil {
		return kernel{}, err
	}
	defer file.Close()
	k := kernel{path: path, release: string(releaseInFile().Find(versionText(file)))}
	if k.release == "" {
		return k, errors.New("it is not a Linux kernel for x86")
	}
	_, notELF := elf.NewFile(file)
	k.isBzImage = notELF != nil
	// The first place is that of a package which was unpacked, and not installed.
	for _, root := range []string{filepath.Dir(filepath.Dir(path)), "/"} {
		for _, modules := range []string{"lib/modules", "usr/lib/modules"} {
			dir := filepath.Join(root, modules, k.release)
			if _, err := os.Stat(dir); err == nil && k.moduleDir == "" {
				k.moduleDir = dir
			}
		}
	}
	return k, nil
}

// versionText returns bytes that start with the kernel's release, or nil.
func versionText(file *os.File) []byte {
	// The offsets are those of the x86 boot protocol.
	const magicAt, pointerAt, pointerBase = 0x202, 0x20e, 0x200
	head := make([]byte, 128<<10)
	file.ReadAt(head, 0)
	if string(head[magicAt:magicAt+4]) == "HdrS" {
		return head[pointerBase+int(binary.LittleEndian.Uint16(head[pointerAt:])):]
	}
	if !bytes.HasPrefix(head, []byte("\x7fELF")) {
		return nil
	}
	for offset, window := int64(0), make([]byte, 1<<20); ; offset += int64(len(window)) - 512 {
		n, err := file.ReadAt(window, offset)
		_, rest, found := bytes.Cut(window[:n], []byte("Linux version "))
		if found && len(rest) > 128 && releaseInFile().Match(rest) {
			return rest
		}
		if err != nil {
			return nil
		}
	}
}

// modules returns the files of the drivers, each after those that it needs. A driver with no file may be built in.
func (k kernel) modules(drivers []string) []string {
	var ordered []string
	needs := k.dependencies()
	for _, driver := range drivers {
		for _, file := range needs[driver] {
			if path := filepath.Join(k.moduleDir, file); !slices.Contains(ordered, path) {
				ordered = append(ordered, path)
			}
		}
	}
	return ordered
}

// dependencies reads modules.dep, and lists each module's files in the order of loading.
func (k kernel) dependencies() map[string][]string {
	needs := map[string][]string{}
	if k.moduleDir == "" {
		return needs
	}
	table, _ := os.ReadFile(filepath.Join(k.moduleDir, "modules.dep"))
	for line := range strings.Lines(string(table)) {
		module, rest, _ := strings.Cut(line, ":")
		files := append([]string{module}, strings.Fields(rest)...)
		slices.Reverse(files)
		name, _, _ := strings.Cut(filepath.Base(module), ".")
		needs[strings.ReplaceAll(name, "-", "_")] = files
	}
	return needs
}
