package report

// Facts describe a target, in its own words. One that was not learned is empty.
type Facts struct {
	OS        string `json:"os,omitempty"`
	Kernel    string `json:"kernel,omitempty"`
	Arch      string `json:"arch,omitempty"`
	Hostname  string `json:"hostname,omitempty"`
	UID       string `json:"uid,omitempty"`
	MachineID string `json:"machine_id,omitempty"` // a digest
}
