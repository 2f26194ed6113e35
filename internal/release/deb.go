package main

import (
	"crypto/md5"
	"fmt"
	"strings"
)

const control = `Package: spark-remote
Version: %s
Architecture: %s
Maintainer: The spark-remote authors
Installed-Size: %d
Recommends: ca-certificates
Suggests: bubblewrap, docker.io, openssh-client
Section: admin
Priority: optional
Description: check a remote machine before anyone changes it
 spark-remote tells a person, a CI job or an agent whether a machine is the
 right one, reachable, least-privileged and healthy, without handing out a shell.
`

// deb makes the archive that deb(5) describes. It has no maintainer scripts, so
// installing it runs nothing.
func deb(from source, arch string, files []file) file {
	var sums []byte
	size := 0
	files = below("./usr", files)
	for i := range files {
		f := &files[i]
		if strings.Contains(f.path, "/man1/") {
			f.path, f.data = f.path+".gz", gzipped(f.data)
		} else if strings.HasSuffix(f.path, zshCompletion) {
			f.path = "./usr/share/zsh/vendor-completions/_spark-remote" // where Debian's zsh looks
		}
		sums, size = fmt.Appendf(sums, "%x  %s\n", md5.Sum(f.data), f.path[2:]), size+len(f.data) // for dpkg --verify
	}
	version := strings.ReplaceAll(from.version[1:], "-", "~") // so that 1.0.0-rc1 comes before 1.0.0
	about := []file{{path: "./control", data: fmt.Appendf(nil, control, version, arch, size/1024+1)}, {path: "./md5sums", data: sums}}

	archive := []byte("!<arch>\n")
	for _, member := range []file{
		{path: "debian-binary", data: []byte("2.0\n")},
		{path: "control.tar.gz", data: tarball(about, from.date)},
		{path: "data.tar.gz", data: tarball(files, from.date)},
	} {
		archive = fmt.Appendf(archive, "%-16s%-12d%-6d%-6d%-8o%-10d`\n%s", member.path, from.date.Unix(), 0, 0, 0o100644, len(member.data), member.data)
		if len(archive)%2 == 1 {
			archive = append(archive, '\n')
		}
	}
	return file{path: fmt.Sprintf("spark-remote_%s_%s.deb", version, arch), data: archive}
}
