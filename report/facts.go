package report

// Facts describe a target, in its own words. One that was not learned is empty.
type Facts struct {
	OS       string `json:"os,omitempty"`
	Kernel   string `json:"kernel,omitempty"`
	Arch     string `json:"arch,omitempty"`
	Hostname string `json:"hostname,omitempty"`
	// MachineID tells machines apart. It is a digest of /etc/machine-id, which
	// is itself confidential.
	MachineID string `json:"machine_id,omitempty"`
	UID       string `json:"uid,omitempty"`
	// MemoryBytes is the machine's memory, or a container's lower limit.
	MemoryBytes int64 `json:"memory_bytes,omitempty"`
	// DiskFreeBytes is for the workspace, else the home folder.
	DiskFreeBytes int64 `json:"disk_free_bytes,omitempty"`
	GPUs          []GPU `json:"gpus,omitempty"`
}

// A GPU is one device, as its driver reports it.
type GPU struct {
	Model       string `json:"model"`
	MemoryBytes int64  `json:"memory_bytes,omitempty"`
	Driver      string `json:"driver"`
}
