// Release builds spark-remote's archives, Linux packages and checksums. Run it
// from the root of a clone:
//
//	go run ./internal/release [-out DIR] [OS/ARCH...]
//
// The same commit and the same version of Go give the same bytes on any machine.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

// A file is a member of a package, or a package itself. Its path has slashes.
type file struct {
	path    string
	data    []byte
	program bool
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("release: ")
	out := flag.String("out", "dist", "the `folder` to write to")
	flag.Parse()
	wanted := platforms
	if flag.NArg() > 0 {
		wanted = slices.Compact(slices.Sorted(slices.Values(flag.Args())))
	}
	from, err := sourceAt(".")
	if err == nil {
		err = release(from, wanted, *out)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func release(from source, wanted []string, out string) error {
	for _, platform := range wanted {
		if !slices.Contains(platforms, platform) {
			return fmt.Errorf("%q is not one of %s", platform, strings.Join(platforms, ", "))
		}
	}
	help, err := manuals(from)
	if err != nil {
		return err
	}
	help = append(help, below("share/spark-remote/schemas", fileSchemas())...)
	alerts, err := os.ReadFile(filepath.Join(from.dir, "docs/monitoring/alerts.yml"))
	if err != nil {
		return err
	}
	help = append(help, file{path: "share/spark-remote/alerts.yml", data: alerts})
	pages, err := manualPages(from)
	if err != nil {
		return err
	}
	help = append(help, below("share/doc/spark-remote", pages)...)
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, platform := range wanted {
		goos, arch, _ := strings.Cut(platform, "/")
		packages, err := packagesFor(from, goos, arch, help)
		if err != nil {
			return err
		}
		for _, made := range packages {
			if err := os.WriteFile(filepath.Join(out, made.path), made.data, 0o644); err != nil {
				return err
			}
			log.Print("wrote ", filepath.Join(out, made.path))
			sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(made.data), made.path)
		}
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

// packagesFor lays every package out as below a prefix such as /usr/local.
func packagesFor(from source, goos, arch string, help []file) ([]file, error) {
	program, err := from.build(goos, arch)
	if err != nil {
		return nil, err
	}
	licences, err := from.licences(goos, arch)
	if err != nil {
		return nil, err
	}
	files := append([]file{program, licences}, help...)
	if goos == "linux" {
		files = append(files, systemdFiles()...)
	}
	name := fmt.Sprintf("spark-remote_%s_%s_%s", from.version[1:], goos, arch)
	if goos == "windows" {
		return []file{{path: name + ".zip", data: zipped(below(name, files), from.date)}}, nil
	}
	packages := []file{{path: name + ".tar.gz", data: tarball(below(name, files), from.date)}}
	if goos != "linux" {
		return packages, nil
	}
	native, err := linuxPackages(from, arch, files)
	return append(packages, native...), err
}

func below(folder string, files []file) []file {
	moved := slices.Clone(files)
	for i := range moved {
		moved[i].path = folder + "/" + moved[i].path
	}
	return moved
}
