package run

import (
	"reflect"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/store/approval"
)

func TestAnApprovalIsBoundToEveryOptionOfTheRun(t *testing.T) {
	proposalWith := func(change func(*Options)) approval.Action {
		options := Options{Argv: []string{"make"}, Workspace: "/work", Timeout: time.Minute}
		change(&options)
		return options.proposal()
	}
	approved := proposalWith(func(*Options) {})
	for _, test := range []struct {
		name   string
		change func(*Options)
	}{
		{"command", func(o *Options) { o.Argv = []string{"make", "clean"} }},
		{"--shell", func(o *Options) { o.Shell = true }},
		{"--workspace", func(o *Options) { o.Workspace = "/other" }},
		{"--apply", func(o *Options) { o.Apply = true }},
		{"--out", func(o *Options) { o.Out = "/out" }},
		{"--allow-host", func(o *Options) { o.AllowHosts = []string{"example.com"} }},
		{"--secret", func(o *Options) { o.Secrets = []string{"TOKEN"} }},
		{"--timeout", func(o *Options) { o.Timeout = time.Hour }},
	} {
		if reflect.DeepEqual(proposalWith(test.change), approved) {
			t.Errorf("an approval also covers a run with another %s", test.name)
		}
	}
}
