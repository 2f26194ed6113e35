package report

import (
	"fmt"

	"github.com/spark-remote/spark-remote/internal/base/units"
)

// Vitals are what a host is doing now, in its own words. They hold no command line, no environment and no log text.
// A part that the system does not have is empty.
type Vitals struct {
	Load        *Load        `json:"load,omitempty"`
	Memory      *Memory      `json:"memory,omitempty"`
	Processes   []Process    `json:"processes,omitempty"` // the largest first
	Filesystems []Filesystem `json:"filesystems,omitempty"`
	Listeners   []Listener   `json:"listeners,omitempty"`
	Units       []Unit       `json:"units,omitempty"` // only those that have failed or keep restarting
	GPUs        []Card       `json:"gpus,omitempty"`
	// GPUFaults say which cards are lost, damaged or slowed.
	GPUFaults []string `json:"gpu_faults,omitempty"`
	// Gaps say what could not be seen, and what was left out of a long list.
	Gaps []string `json:"gaps,omitempty"`
}

// Load is how much work waits.
type Load struct {
	CPUs     int        `json:"cpus"`
	Minute   float64    `json:"average_1m"`
	Five     float64    `json:"average_5m"`
	Fifteen  float64    `json:"average_15m"`
	Pressure []Pressure `json:"pressure,omitempty"`
}

// Pressure is the percentage of time in which work was stalled: some of it for cpu, and all of it for memory and io.
type Pressure struct {
	Resource string  `json:"resource"`
	Minute   float64 `json:"percent_1m"`
	Five     float64 `json:"percent_5m"`
}

// Memory is that of the whole machine.
type Memory struct {
	TotalBytes     int64 `json:"total_bytes"`
	AvailableBytes int64 `json:"available_bytes"`
	SwapBytes      int64 `json:"swap_bytes"`
	SwapFreeBytes  int64 `json:"swap_free_bytes"`
	// OOMKills counts the processes that were killed for memory since the boot.
	OOMKills int64 `json:"oom_kills"`
}

// A Process is known by its short name, never by its command line.
type Process struct {
	Name          string `json:"name"`
	PID           int64  `json:"pid"`
	Account       string `json:"account"`
	ResidentBytes int64  `json:"resident_bytes"`
}

// A Filesystem has no Inodes if their number is not fixed. What is free leaves out root's reserve.
type Filesystem struct {
	Mount      string `json:"mount"`
	Type       string `json:"type"`
	SizeBytes  int64  `json:"size_bytes"`
	FreeBytes  int64  `json:"free_bytes"`
	Inodes     int64  `json:"inodes"`
	FreeInodes int64  `json:"free_inodes"`
	// Damage says that it has turned read-only, or has recorded errors.
	Damage string `json:"damage,omitempty"`
}

// A Listener is a TCP socket, and the account that opened it.
type Listener struct {
	Address string `json:"address"`
	Account string `json:"account"`
}

// A Unit is one of systemd's.
type Unit struct {
	Name string `json:"name"`
	// State and Result are systemd's words, such as "failed" and "exit-code".
	State  string `json:"state"`
	Result string `json:"result,omitempty"`
	// ExitStatus is the number of a signal if one ended the process.
	ExitStatus int64  `json:"exit_status"`
	Restarts   int64  `json:"restarts"`
	Since      string `json:"since,omitempty"` // by the host's clock
}

// A Card is the state of one GPU. A figure that its driver does not give is nil.
type Card struct {
	Index       int    `json:"index"`
	Model       string `json:"model"`
	FreeBytes   *int64 `json:"free_bytes,omitempty"`
	BusyPercent *int64 `json:"busy_percent,omitempty"`
}

// busyPercent is far under what a card at work reports, and over what an idle desktop's does.
const busyPercent = 10

func (c Card) String() string {
	free, use := "free memory unknown", "use unknown"
	if c.FreeBytes != nil {
		free = units.Size(*c.FreeBytes).String() + " free"
	}
	if c.BusyPercent != nil && *c.BusyPercent >= busyPercent {
		use = fmt.Sprintf("busy (%d%%)", *c.BusyPercent)
	} else if c.BusyPercent != nil {
		use = "idle"
	}
	return fmt.Sprintf("GPU %d: %s, %s", c.Index, free, use)
}

func (p Process) String() string {
	return fmt.Sprintf("%s uses %v (pid %d, %s)", p.Name, units.Size(p.ResidentBytes), p.PID, p.Account)
}

func (f Filesystem) String() string {
	text := fmt.Sprintf("%s (%s)", f.Mount, f.Type)
	if f.SizeBytes > 0 {
		text += fmt.Sprintf(": %v free of %v", units.Size(f.FreeBytes), units.Size(f.SizeBytes))
	}
	if f.Inodes > 0 {
		text += fmt.Sprintf(", and %d of %d inodes", f.FreeInodes, f.Inodes)
	}
	if f.Damage != "" {
		text += "; it " + f.Damage
	}
	return text
}

func (u Unit) String() string {
	text := u.Name + ": " + u.State
	if u.Since != "" {
		text += " since " + u.Since
	}
	switch {
	case u.Result == "success", u.Result == "":
	case u.ExitStatus == 0: // It is the main process's, and what failed was another, such as ExecStartPre.
		text += ", result " + u.Result
	case u.Result == "exit-code":
		text += fmt.Sprintf(", exit status %d", u.ExitStatus)
	case u.Result == "signal", u.Result == "core-dump":
		text += fmt.Sprintf(", ended by signal %d", u.ExitStatus)
	default:
		text += fmt.Sprintf(", %s, exit status %d", u.Result, u.ExitStatus)
	}
	if u.Restarts == 1 {
		return text + ", 1 restart"
	}
	return fmt.Sprintf("%s, %d restarts", text, u.Restarts)
}
