// Package objects describes what a provider keeps under a name, such as a Modal Secret.
// A lane looks objects up, and package declared judges what it saw.
package objects

import "time"

// A Kind is also the subject of a declared check.
type Kind string

// The kinds.
const (
	Secret   Kind = "secret"
	Volume   Kind = "volume"
	Dict     Kind = "dict"
	Queue    Kind = "queue"
	App      Kind = "app"
	Function Kind = "function"
)

// An Object is one to look up.
type Object struct {
	Kind Kind
	Name string   // a function's is APP/NAME
	Keys []string // that a secret must have
	// OnlyPresence says that nothing is wanted but whether it is there.
	OnlyPresence bool
}

// A Presence says whether an object is there.
type Presence int

// The zero value is neither answer.
const (
	Unknown Presence = iota
	Present
	Missing
	Between // such as an app that is starting or stopping
)

// A Sighting is what the provider said of one object.
type Sighting struct {
	Presence    Presence
	Environment string
	// Found says what is there, or that nothing is.
	Found string
	// Problem says why the presence is unknown, or why a present object lacks its figures.
	Problem string
	// Forbidden says that the problem is a right that the token lacks.
	Forbidden bool

	MissingKeys []string
	Length      int // of a queue, in all its partitions
	Load        Load
}

// A Load is what a function has to do, and how its containers fare.
type Load struct {
	Backlog, Runners int
	// Recent is the end of Whole. Neither reaches back past the app's latest deploy.
	Whole, Recent Period
}

// A Period counts what happened in a time that ends now.
type Period struct {
	Length           time.Duration
	Started, Errored int // containers
	Succeeded        int // inputs
}

// A Listing holds the objects of one kind, or says why it does not.
type Listing struct {
	Kind    Kind
	Objects []Object
	Problem string
}
