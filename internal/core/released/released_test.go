package released

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/probes"
)

func TestReleasedProbesAreKeptByteForByte(t *testing.T) {
	want := map[string]string{
		"1/cleanup.txt":  "6e1cd77a111a69f9fbeac72f9a832c10bf28b7037a7a15ca9a143624555b7b37",
		"1/doctor.txt":   "44e9cdcaf21a568ee93ec4387164ea77e8a943a41edcb910bac653cbd4ee389f",
		"2/cleanup.txt":  "0483adfe61fa510dd1b0b8faeafee48fe9638017ead2a32d89dc738a5795c3c0",
		"2/declared.txt": "3d360a344667eff4a08bdc2415877e4c8075d49bb4bb8756ee7a02c7d91a904c",
		"2/doctor.txt":   "d247e4c6b295dc05489aa5a301ccaeb7f7d55ba0af8f0f8eb6eb865c5153d873",
		"2/smoke.txt":    "0871ff0feb0c87f758ba22ae46d7a9ca66ff782213f7153a4a2813f26df54479",
	}
	got := map[string]string{}
	paths, _ := fs.Glob(releasedSources, "scripts/*/*")
	for _, path := range paths {
		text, _ := releasedSources.ReadFile(path)
		got[strings.TrimPrefix(path, "scripts/")] = fmt.Sprintf("%x", sha256.Sum256(text))
	}
	if !maps.Equal(got, want) {
		t.Errorf("the released probes have the hashes %v", got)
	}
	if folders, _ := releasedSources.ReadDir("scripts"); len(folders) != newestRelease {
		t.Errorf("there are %d releases, but newestRelease is %d", len(folders), newestRelease)
	}
}

func TestTodaysScriptIsNeverAnEarlierOne(t *testing.T) {
	for _, probe := range probes.All() {
		for _, script := range Before(probe) {
			if script.SHA256 == probe.SHA256() {
				t.Errorf("today's %s would be sent twice", probe.ID())
			}
		}
	}
}

func TestNoReleasedDeployScriptCanRun(t *testing.T) {
	for _, id := range []string{"deploy", "releases"} {
		if probe, _ := probes.Lookup(id); len(Before(probe)) > 0 {
			t.Errorf("a released %s script would be sent", id)
		}
	}
}
