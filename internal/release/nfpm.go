package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const description = `Check a remote machine before anyone changes it
spark-remote tells a person, a CI job or an agent whether a machine is the
right one, reachable, least-privileged and healthy, without handing out a shell.`

type nfpmConfig struct {
	Name, Arch, Version, Maintainer, Description, Section, Priority string

	VersionSchema string `yaml:"version_schema"`
	MTime         time.Time
	Recommends    []string
	Suggests      []string
	Contents      []nfpmFile
	Scripts       struct{ PostInstall, PreRemove string }
	RPM           struct{ BuildHost string }
}

type nfpmFile struct {
	Src, Dst string
	FileInfo struct {
		Mode  fs.FileMode
		MTime time.Time
	} `yaml:"file_info"`
}

// linuxPackages has nfpm make a .deb, an .rpm and an .apk. Its version is pinned in .ci/nfpm.mod.
func linuxPackages(from source, arch string, files []file) ([]file, error) {
	scratch, err := os.MkdirTemp("", "release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	var packages []file
	for _, format := range []string{"deb", "rpm", "apk"} {
		made, err := runNfpm(from, format, arch, files, scratch)
		if err != nil {
			return nil, err
		}
		packages = append(packages, made)
	}
	return packages, nil
}

func runNfpm(from source, format, arch string, files []file, scratch string) (file, error) {
	config := nfpmConfig{
		Name: "spark-remote", Arch: arch, Version: versionFor(format, from.version),
		VersionSchema: "none", MTime: from.date,
		Maintainer: "The spark-remote authors", Description: description, Section: "admin", Priority: "optional",
		Recommends: []string{"ca-certificates"}, Suggests: []string{"bubblewrap"},
	}
	config.RPM.BuildHost = "localhost"
	if format != "apk" { // Alpine has no systemd.
		config.Scripts.PostInstall = "internal/release/systemd/postinstall.sh"
		config.Scripts.PreRemove = "internal/release/systemd/preremove.sh"
	}
	for i, f := range files {
		f = placedFor(format, f)
		entry := nfpmFile{Src: filepath.Join(scratch, fmt.Sprint(i)), Dst: "/usr/" + f.path}
		entry.FileInfo.Mode, entry.FileInfo.MTime = f.mode(), from.date
		if err := os.WriteFile(entry.Src, f.data, 0o644); err != nil {
			return file{}, err
		}
		config.Contents = append(config.Contents, entry)
	}
	text, err := yaml.Marshal(config)
	must(err)
	made := file{path: fmt.Sprintf("spark-remote_%s_%s.%s", config.Version, arch, format)}
	configPath, target := filepath.Join(scratch, "nfpm.yaml"), filepath.Join(scratch, made.path)
	if err := os.WriteFile(configPath, text, 0o644); err != nil {
		return made, err
	}
	env := append(buildEnv(runtime.GOOS, runtime.GOARCH), fmt.Sprint("SOURCE_DATE_EPOCH=", from.date.Unix()))
	args := []string{
		"tool", "-modfile=.ci/nfpm.mod", "nfpm", "package",
		"--config", configPath, "--packager", format, "--target", target,
	}
	if _, err := from.output(env, "go", args...); err != nil {
		return made, err
	}
	made.data, err = os.ReadFile(target)
	return made, err
}

// versionFor spells a version so that 1.0.0-rc1 comes before 1.0.0, and a later commit after it.
func versionFor(format, version string) string {
	version = strings.TrimPrefix(version, "v")
	if format != "apk" {
		return strings.ReplaceAll(version, "-", "~")
	}
	// An apk's version can't hold a commit's hash.
	tag, stamp, isLater := strings.Cut(version, "+")
	tag = strings.ReplaceAll(tag, "-", "_")
	if isLater {
		date, _, _ := strings.Cut(stamp, ".")
		return tag + "_git" + date
	}
	return tag
}

func placedFor(format string, f file) file {
	switch {
	case strings.Contains(f.path, "/man1/"):
		return file{path: f.path + ".gz", data: gzipped(f.data)}
	case f.path == zshCompletion && format == "deb":
		return file{path: "share/zsh/vendor-completions/_spark-remote", data: f.data}
	}
	return f
}
