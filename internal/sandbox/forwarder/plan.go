package forwarder

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// A Launch is what it takes to start the forwarder in a sandbox.
type Launch struct {
	Argv  []string // no word holds a space or a wildcard
	Files []File   // to mount read-only
}

// A File of this machine, and its path in the sandbox.
type File struct{ Here, Inside string }

// Plan finds this program's files. One that was linked dynamically brings its
// loader and libraries, since an image may have others, or none.
func Plan(socketName string) (Launch, error) {
	if runtime.GOOS != "linux" {
		return Launch{}, errors.New("the forwarder is this program, so it has to be a Linux build")
	}
	if strings.ContainsAny(socketName, " \t\n*?[") {
		return Launch{}, fmt.Errorf("the socket's name, %q, is not one plain word", socketName)
	}
	self, err := os.Executable()
	if err != nil {
		return Launch{}, err
	}
	launch := Launch{Argv: []string{program, socketName}, Files: []File{{self, program}}}
	loader, needed, err := linkage(self)
	if err != nil || loader == "" {
		return launch, err
	}
	launch.Argv = append([]string{dir + "/ld.so", "--library-path", dir + "/lib"}, launch.Argv...)
	launch.Files = append(launch.Files, File{loader, dir + "/ld.so"})
	folders := libraryFolders()
	for _, name := range needed {
		at := slices.IndexFunc(folders, func(folder string) bool {
			_, err := os.Stat(filepath.Join(folder, name))
			return err == nil
		})
		if at < 0 {
			return Launch{}, fmt.Errorf("this program needs %s, which was not found", name)
		}
		launch.Files = append(launch.Files, File{filepath.Join(folders[at], name), dir + "/lib/" + name})
	}
	return launch, nil
}

// linkage returns no loader for a static program.
func linkage(path string) (loader string, needed []string, err error) {
	file, err := elf.Open(path)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	at := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if at < 0 {
		return "", nil, nil
	}
	name, err := io.ReadAll(file.Progs[at].Open())
	if err != nil {
		return "", nil, err
	}
	needed, err = file.ImportedLibraries()
	return string(bytes.TrimRight(name, "\x00")), needed, err
}

// libraryFolders are those from which this process has loaded a library.
func libraryFolders() []string {
	maps, _ := os.ReadFile("/proc/self/maps")
	var folders []string
	for line := range strings.Lines(string(maps)) {
		if _, path, ok := strings.Cut(line, " /"); ok && strings.Contains(filepath.Base(path), ".so") {
			folders = append(folders, filepath.Dir("/"+path))
		}
	}
	return slices.Compact(folders)
}
