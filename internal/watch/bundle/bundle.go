// Package bundle packs what a maintainer needs for a bug report. It never reads a key,
// the keyring or the environment.
package bundle

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/history"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

const recentRecords = 200

// Input is what the caller has gathered.
type Input struct {
	Home     state.Home
	Versions string
	Doctor   report.Report
	// Vitals and Diff are of the hosts that the doctor reached.
	Vitals, Diff report.Report
	Trace        string
	KeepNames    bool
}

// A File is one member of the archive.
type File struct {
	Name  string `json:"name"`
	Bytes int    `json:"bytes"`
	data  []byte
}

// Make returns a .tar.gz, and the list of what it holds.
func Make(in Input) ([]byte, []File, error) {
	var names []string
	for _, result := range in.Doctor.Results {
		names = append(names, result.Target)
	}
	for _, r := range []report.Report{in.Doctor, in.Vitals, in.Diff} {
		dropProxyArguments(r)
	}
	definitions := readDefinitions(in.Home, names)
	records := recentAudit(in.Home, names)
	changes := recentChanges(in)
	clean := func(text string) string { return redact.String(text) }
	if !in.KeepNames {
		key, err := in.Home.Owner()
		if err != nil {
			return nil, nil, err
		}
		hidden := newDisguise(key)
		learnNames(hidden, in, definitions, records)
		teach := func(text string) string {
			hidden.learnAccountsIn(text)
			return text
		}
		cleanJSON([]report.Report{in.Doctor, in.Vitals, in.Diff, {Results: changes}}, teach)
		for _, d := range definitions {
			d.text(teach)
		}
		teach(in.Trace)
		clean = func(text string) string { return hidden.apply(redact.String(text)) }
	}

	var files []File
	add := func(name string, data []byte) { files = append(files, File{name, len(data), data}) }
	add("versions.txt", []byte(redact.String(in.Versions)))
	add("doctor.json", cleanJSON(in.Doctor, clean))
	if len(in.Vitals.Results) > 0 {
		add("vitals.json", cleanJSON(in.Vitals, clean))
		add("diff.json", cleanJSON(in.Diff, clean))
	}
	add("trace.txt", []byte(clean(in.Trace)))
	add("audit.json", cleanJSON(records, clean))
	add("history.json", cleanJSON(changes, clean))
	for _, d := range definitions {
		add(d.folder+"/"+clean(d.name)+".toml", d.text(clean))
	}
	archive, err := pack(files)
	return archive, files, err
}

func recentChanges(in Input) (changes []report.Result) {
	recent := history.Recent(in.Home, in.Doctor.Results, recentRecords)
	for _, result := range in.Doctor.Results {
		changes = append(changes, report.Result{
			Target:  result.Target,
			Backend: result.Backend,
			Status:  result.Status,
			History: recent[result.Target],
		})
	}
	return changes
}

// dropProxyArguments takes from each error what may quote the proxy command: its own words, and the next command.
func dropProxyArguments(r report.Report) {
	isQuoted := func(line string) bool { return strings.HasPrefix(line, "proxy_command said") }
	for _, result := range r.Results {
		if err := result.Error; err != nil {
			err.Details = slices.DeleteFunc(err.Details, isQuoted)
			if err.Code == report.ProxyFailed {
				err.Next = fault.Ours("show %s", cmp.Or(err.Hop, result.Target))
			}
		}
	}
}

func learnAccounts(hidden *disguise, vitals report.Vitals) {
	for _, process := range vitals.Processes {
		hidden.learn("user", process.Account)
	}
	for _, listener := range vitals.Listeners {
		hidden.learn("user", listener.Account)
	}
}

// learnNames takes in every target of the home, since a finding may name one that was not selected.
func learnNames(hidden *disguise, in Input, definitions []definition, records []audit.Record) {
	inv := inventory.New(inventory.Options{Home: in.Home})
	config := inv.Snapshot()
	defer config.Close()
	names, _ := inv.Names()
	for _, name := range names {
		target, _ := config.Target(name)
		hidden.learn("host", target.Host, target.HostKeyAlias)
		hidden.learn("user", target.User)
		for _, path := range append([]string{target.IdentityFile, target.CertificateFile}, target.IdentityFiles...) {
			hidden.learn("keyfile", path)
		}
	}
	hidden.learn("target", names...)
	for _, result := range in.Doctor.Results {
		hidden.learn("host", result.Facts.Hostname)
		hidden.learn("machine", result.Facts.MachineID)
	}
	for _, result := range in.Vitals.Results {
		if result.Vitals != nil {
			learnAccounts(hidden, *result.Vitals)
		}
	}
	for _, record := range records {
		actor, _, _ := strings.Cut(record.Actor, " ")
		hidden.learn("user", actor)
	}
	for _, d := range definitions {
		d.teach(hidden)
	}
	ownName, _ := os.Hostname()
	ownHome, _ := os.UserHomeDir()
	hidden.learn("host", ownName)
	hidden.learn("user", audit.LocalUser())
	hidden.learn("folder", strings.TrimSuffix(ownHome, "/"), in.Home.Path())
}

// recentAudit takes what it can from a broken log too, since that may be the very bug.
func recentAudit(home state.Home, names []string) []audit.Record {
	isSelected := map[string]bool{}
	for _, name := range names {
		isSelected[name] = true
	}
	records := []audit.Record{}
	audit.Open(home).Read(func(record audit.Record) {
		// A run's parameters hold its command line, which may name anything.
		if record.Action != "doctor" && record.Action != "smoke" {
			record.Params = ""
		}
		if isSelected[record.Target] {
			records = append(records[max(0, len(records)+1-recentRecords):], record)
		}
	})
	return records
}

// cleanJSON cleans each text value, and leaves the names of fields alone.
func cleanJSON[T any](value T, clean func(string) string) []byte {
	encoded, _ := json.MarshalIndent(value, "", "  ")
	texts := regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)
	cleaned := texts.ReplaceAllFunc(encoded, func(quoted []byte) []byte {
		var text string
		if bytes.HasSuffix(quoted, []byte(":")) || json.Unmarshal(quoted, &text) != nil {
			return quoted
		}
		again, _ := json.Marshal(clean(text))
		return again
	})
	return append(cleaned, '\n')
}

func pack(files []File) ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, file := range files {
		header := &tar.Header{
			Name:    "spark-remote-bundle/" + file.Name,
			Mode:    0o600,
			Size:    int64(file.Bytes),
			ModTime: time.Now().Truncate(time.Second),
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		archive.Write(file.data)
	}
	err := errors.Join(archive.Close(), zipped.Close())
	return out.Bytes(), err
}
