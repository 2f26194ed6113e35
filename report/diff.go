package report

// A Diff says where hosts differ from each other, or from their earlier snapshots.
type Diff struct {
	// Compared counts the hosts that could be read.
	Compared int `json:"compared"`
	// Since is true if each host was compared with its own snapshot.
	Since       bool         `json:"since,omitempty"`
	Differences []Difference `json:"differences"`
	// LeftOut counts the further differences of each kind, past the limit of a report.
	LeftOut map[string]int `json:"left_out,omitempty"`
}

// A Difference is one thing that not all hosts have alike, or that has changed.
type Difference struct {
	// Kind is system, kernel, package, service, listener, mount, sysctl or file.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Base is the value that most hosts have, and BaseCount says how many. With Since it is the earlier value.
	Base      string    `json:"base"`
	BaseCount int       `json:"base_count,omitempty"`
	Others    []Variant `json:"others"`
}

// A Variant is a value, and the hosts that have it.
type Variant struct {
	Value   string   `json:"value"`
	Targets []string `json:"targets"`
}

// A Log is the end of a unit's journal or of a file. Strangers may have written it.
type Log struct {
	Source string   `json:"source"`
	Lines  []string `json:"lines"`
}
