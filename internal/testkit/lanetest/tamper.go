package lanetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/core/judge"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/probes"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// DropOption takes one layer of a sandbox away: until the test ends, the program
// in PATH ignores an option, and so many values after it.
func DropOption(t *testing.T, program, option string, values int) {
	t.Helper()
	actual, err := exec.LookPath(program)
	if err != nil {
		t.Fatal(err)
	}
	folder, err := os.MkdirTemp("", "tamper-") // where a sandbox's account can run it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(folder) })
	os.Chmod(folder, 0o755)
	wrapper := fmt.Sprintf(`#!/bin/sh
skip=0
for word; do
	shift
	if [ "$word" = %s ]; then skip=%d; elif [ $skip -gt 0 ]; then skip=$((skip - 1)); else set -- "$@" "$word"; fi
done
exec '%s' "$@"
`, option, values, actual)
	if err := os.WriteFile(filepath.Join(folder, program), []byte(wrapper), 0o700); err != nil {
		t.Fatal(err)
	}
	os.Chmod(filepath.Join(folder, program), 0o755)
	t.Setenv("PATH", folder+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

// FailedChecks runs a lane's doctor, and returns the ids of the checks that fail.
func FailedChecks(t *testing.T, handle lane.Handle, target targets.Target) string {
	t.Helper()
	_, start := lane.Unseal(handle)
	s := suite{start(Env()), target}
	ctx, conn, spec := s.open(t)
	checks := conn.Checks()
	for _, id := range s.lane.Enforces(target).Doctor {
		probe, _ := probes.Lookup(id)
		seen, err := lane.Examine(ctx, conn, spec, probe, "")
		if err != nil {
			t.Fatalf("%s: %v", id, err)
		}
		checks = slices.Concat(checks, judge.For(probe.ID()).Judge(seen.Evidence).Checks)
	}
	var failed []string
	for _, check := range checks {
		if check.Status == report.Fail {
			failed = append(failed, check.ID)
		}
	}
	return strings.Join(failed, " ")
}

// Try opens a target and runs one command there. It returns both streams as one.
func Try(t *testing.T, handle lane.Handle, target targets.Target, command lane.Command) (lane.Exit, string, error) {
	t.Helper()
	_, start := lane.Unseal(handle)
	r := suite{start(Env()), target}.try(t, trial{Command: command})
	return r.Exit, r.stdout + r.stderr, r.err
}
