package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
)

// A project has settings of its own, which can turn the hook off and add MCP servers.

// inProject gives these files in the working directory and in its checkout.
func inProject(names ...string) (paths []string) {
	started, _ := os.Getwd()
	for _, folder := range slices.Compact([]string{started, gate.Checkout(started)}) {
		for _, name := range names {
			if folder != inHome() { // those are the user's own
				paths = append(paths, filepath.Join(folder, name))
			}
		}
	}
	return paths
}

// switchedOff says so if one of the files has the setting that turns hooks off, or can't be read.
func switchedOff(paths []string, off string, key ...string) string {
	return firstReason(paths, key, func(value string) string {
		if value == off {
			return "is " + off
		}
		return ""
	})
}

// firstReason returns the first objection to the value of a key in some JSON files.
func firstReason(paths, key []string, object func(value string) string) string {
	for _, path := range paths {
		file, err := readSettings(path)
		if err != nil {
			return err.Error()
		}
		found, err := file.find(key...)
		if err != nil {
			return err.Error()
		}
		if found.Value == nil {
			continue
		}
		if why := object(string(found.plain())); why != "" {
			return strings.Join(key, ".") + " " + why + " in " + fault.Tilde(path)
		}
	}
	return ""
}

// A serverList is a file of a project that may name MCP servers, and its key for them in JSON.
type serverList struct{ file, key string }

// inFile joins a project's server to its file in a name, since other projects may use the same one.
const inFile = " in "

func (a Agent) projectServers() (all []Server, err error) {
	for _, list := range a.projectLists {
		for _, path := range inProject(list.file) {
			var servers []Server
			if list.key == "" {
				servers, err = codexServers(path)
			} else {
				servers, err = jsonServers(path, list.key)
			}
			if err != nil {
				return nil, err
			}
			for _, s := range servers {
				s.file = path
				s.project = strings.TrimSuffix(path, filepath.FromSlash(list.file))
				all = append(all, s)
			}
		}
	}
	return all, nil
}
