package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A source is a checkout. Its commit's date is the date of every file in a release.
type source struct {
	dir, version, commit string
	date                 time.Time
}

func sourceAt(dir string) (source, error) {
	s := source{dir: dir}
	if _, err := os.Stat(filepath.Join(dir, "cmd", "spark-remote")); err != nil {
		return s, fmt.Errorf("run this from the root of a clone: %w", err)
	}
	head, err := s.output(nil, "git", "log", "-1", "--no-show-signature", "--format=%H %ct")
	if err != nil {
		return s, fmt.Errorf("a release is built from a git clone, whose commit it names: %w", err)
	}
	commit, stamp, _ := strings.Cut(head, " ")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil {
		return s, err
	}
	s.commit, s.date = commit, time.Unix(seconds, 0).UTC()

	// Having no tag is no failure.
	tag, _ := s.output(nil, "git", "describe", "--tags", "--abbrev=0", "--match=v[0-9]*")
	tagged, _ := s.output(nil, "git", "rev-list", "-1", tag)
	changes, err := s.output(nil, "git", "status", "--porcelain", "--untracked-files=normal")
	// What follows the + sorts after the tag for dpkg, and by date.
	if s.version = cmp.Or(tag, "v0.0.0"); tagged != commit || changes != "" {
		s.version += "+" + s.date.Format("20060102150405") + "." + commit[:12]
	}
	if changes != "" {
		s.version, s.commit = s.version+".dirty", commit+"-dirty"
	}
	if !regexp.MustCompile(`^v[0-9][0-9A-Za-z.+-]*$`).MatchString(s.version) {
		return s, fmt.Errorf("the tag %q can't be a package's version; write it like v1.2.3", tag)
	}
	return s, err
}

// buildEnv overrides each setting of this machine that would change the bytes.
func buildEnv(goos, arch string) []string {
	return []string{
		"GOOS=" + goos, "GOARCH=" + arch, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0",
		"GOFLAGS=-mod=readonly -buildvcs=false", "GOEXPERIMENT=", "GOFIPS140=off", "GOWORK=off",
	}
}

func (s source) build(goos, arch string) (file, error) {
	program := file{path: "bin/spark-remote", program: true}
	if goos == "windows" {
		program.path += ".exe"
	}
	scratch, err := os.MkdirTemp("", "release-")
	if err != nil {
		return program, err
	}
	defer os.RemoveAll(scratch)
	const cli = "github.com/spark-remote/spark-remote/internal/cli"
	link := fmt.Sprintf("-s -w -buildid= -X %s.releaseVersion=%s -X %[1]s.releaseCommit=%[3]s",
		cli, s.version, s.commit)
	built := filepath.Join(scratch, "program")
	_, err = s.output(buildEnv(goos, arch), "go", "build",
		"-trimpath", "-ldflags", link, "-o", built, "./cmd/spark-remote")
	if err == nil {
		program.data, err = os.ReadFile(built)
	}
	return program, err
}

// licences gathers ours and those of the modules that are linked in, which ask
// to be passed on with a binary.
func (s source) licences(goos, arch string) (file, error) {
	all := file{path: "share/doc/spark-remote/copyright"}
	listed, err := s.output(buildEnv(goos, arch), "go", "list", "-deps", "-f",
		"{{with .Module}}{{if .Main}}0{{else}}1{{end}}{{.Path}} {{.Dir}}{{end}}", "./cmd/spark-remote")
	if err != nil {
		return all, err
	}
	isLicence := regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`).MatchString
	for _, module := range slices.Compact(slices.Sorted(strings.SplitSeq(listed, "\n"))) {
		name, dir, _ := strings.Cut(module[1:], " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return all, err
		}
		for _, entry := range entries {
			if entry.Type().IsRegular() && isLicence(entry.Name()) {
				text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
				if err != nil {
					return all, err
				}
				all.data = fmt.Appendf(all.data,
					"==== %s: %s ====\n\n%s\n\n", name, entry.Name(), bytes.TrimSpace(text))
			}
		}
	}
	return all, nil
}

func (s source) output(env []string, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Dir, command.Env, command.Stderr = s.dir, append(os.Environ(), env...), &stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
