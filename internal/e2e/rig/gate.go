//go:build linux

package rig

import (
	"encoding/json"

	"github.com/spark-remote/spark-remote/internal/guard/gate"
)

func ShellCall(command, run string) string {
	line, _ := json.Marshal(gate.Request{Tool: "shell", Command: command, Run: run})
	return string(line) + "\n"
}
