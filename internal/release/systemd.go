package main

import (
	_ "embed"
	"strings"
)

var (
	//go:embed systemd/watch.service
	watchUnit string
	//go:embed systemd/sysusers.conf
	watchAccount []byte
	//go:embed systemd/tmpfiles.conf
	watchFolders []byte
)

// systemdFiles run watch as a service: whole, or as four shards that are hardened in the same way.
func systemdFiles() []file {
	asShard := strings.NewReplacer(
		"Description=spark-remote watch", "Description=spark-remote watch, shard %i of 4",
		"--listen 9477", "--shard %i/4 --listen 947%i",
	)
	return []file{
		{path: "lib/systemd/system/spark-remote-watch.service", data: []byte(watchUnit)},
		{path: "lib/systemd/system/spark-remote-watch@.service", data: []byte(asShard.Replace(watchUnit))},
		{path: "lib/sysusers.d/spark-remote.conf", data: watchAccount},
		{path: "lib/tmpfiles.d/spark-remote.conf", data: watchFolders},
	}
}
