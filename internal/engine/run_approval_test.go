package engine

import (
	"reflect"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/store/approval"
)

func TestAnApprovalIsBoundToEveryOptionOfTheRun(t *testing.T) {
	proposalWith := func(change func(*RunOptions)) approval.Action {
		options := RunOptions{Argv: []string{"make"}, Workspace: "/work", Timeout: time.Minute}
		change(&options)
		return (&guardedRun{RunOptions: options, job: &job{}}).proposal()
	}
	approved := proposalWith(func(*RunOptions) {})
	for _, test := range []struct {
		name   string
		change func(*RunOptions)
	}{
		{"command", func(o *RunOptions) { o.Argv = []string{"make", "clean"} }},
		{"--shell", func(o *RunOptions) { o.Shell = true }},
		{"--workspace", func(o *RunOptions) { o.Workspace = "/other" }},
		{"--apply", func(o *RunOptions) { o.Apply = true }},
		{"--out", func(o *RunOptions) { o.Out = "/out" }},
		{"--allow-host", func(o *RunOptions) { o.AllowHosts = []string{"example.com"} }},
		{"--secret", func(o *RunOptions) { o.Secrets = []string{"TOKEN"} }},
		{"--timeout", func(o *RunOptions) { o.Timeout = time.Hour }},
	} {
		if reflect.DeepEqual(proposalWith(test.change), approved) {
			t.Errorf("an approval also covers a run with another %s", test.name)
		}
	}
}
