//go:build !darwin && !windows

package lineage

import (
	"fmt"
	"os"
	"strings"
)

// describe reads "PID (NAME) STATE PARENT". The name may hold brackets of its own.
func describe(pid int) (name string, parent int, err error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "", 0, err
	}
	_, rest, _ := strings.Cut(string(stat), "(")
	end := max(0, strings.LastIndex(rest, ")"))
	var state string
	_, err = fmt.Sscanf(rest[end:], ") %s %d", &state, &parent)
	return rest[:end], parent, err
}
