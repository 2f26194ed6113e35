package programs

import (
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// An Access is what is done to a file.
type Access int

// The kinds of access.
const (
	Look Access = iota + 1 // its name and size, not its content
	Read
	Mention // handed to a program that may read or write it
	Execute
	Write
	Download // written with bytes from the network
	Remove   // with all that is below it
)

// A File is one access to an absolute path, which may be a pattern or partly unknown.
type File struct {
	Path   shellscan.Word
	Access Access
}

// A Connection is to a host as it was spelled, with no brackets.
type Connection struct {
	Host, Port string
	Sends      bool
}

// A Program is one that is started, by its bare name.
type Program struct {
	Name    string
	Args    []string
	Unknown bool
}

// Effects are all that a command may do, as far as its text shows.
type Effects struct {
	Rules       []*rules.Rule
	Programs    []Program
	Files       []File
	Losses      []Loss
	Sweeps      []Sweep
	BuildsIn    []shellscan.Word // the folders in which a build may write
	Connections []Connection
	Variables   []string // read from the inherited environment
	Installs    []string // the names of packages
	Written     int64    // bytes, where the text holds them
	// Changes means that something in the workspace may change, and Builds that the workspace's own code runs.
	Changes, Builds bool
}

// After adds what an earlier step of the same call leaves to the run's ledger.
func (e Effects) After(earlier Effects) Effects {
	e.Programs = append(earlier.Programs, e.Programs...)
	e.Installs = append(earlier.Installs, e.Installs...)
	e.Losses = append(earlier.Losses, e.Losses...)
	e.Sweeps = append(earlier.Sweeps, e.Sweeps...)
	e.Written += earlier.Written
	e.Builds = e.Builds || earlier.Builds
	return e
}
