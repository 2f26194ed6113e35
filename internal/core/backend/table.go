package backend

import "time"

var commonKeys = []string{"version", "backend", "tags", "manifest"}

// probedKeys need a probe to answer them.
var probedKeys = []string{"use", "check", "waive"}

var table = []Backend{
	{
		Name: "ssh", Kind: Host,
		Keys: []string{
			"host", "port", "user", "jump", "proxy_command", "host_key_alias", "connect_timeout",
			"identity_file", "identity_files", "certificate_file", "identity_agent", "workspace", "expect", "imported",
			"logs",
		},
		Manifest: Manifest{
			Filesystem: "host", Network: "on", Secrets: "none", Persistence: "named-target",
			Privilege: "non-root", Inbound: "authenticated", Cost: "free-local",
		},
	},
	{
		Name: "modal", Kind: Sandbox,
		Keys: []string{
			"profile", "environment", "image", "image_secret", "cpu", "memory", "gpu", "regions", "lifetime", "env",
		},
		NamedObjects: true, Waivable: []string{"account", "running", "notices"},
		// Modal runs everything as uid 0, whatever the image says.
		Manifest: Manifest{
			Filesystem: "workspace", Network: "off", Secrets: "none", Persistence: "ephemeral",
			Privilege: "root", Inbound: "none", Cost: "bounded-cloud",
		},
		// The caps are small, since Modal bills by them. It has none on processes or disk.
		Limits:      Limits{CPU: 0.25, Memory: 256 << 20, Lifetime: 5 * time.Minute},
		Credentials: []string{"MODAL_TOKEN_"},
		Egress:      ProviderAllowlist, WildcardOpensParent: true,
		// Modal promises no read-only root, and its /proc shows the host's resources.
		Isolation: Isolation{
			Promises:      []string{"network", "secrets", "privilege"},
			ProvidersUser: true,
			Firewall:      "Modal",
		},
	},
	{
		Name: "e2b", Kind: Sandbox,
		Keys: []string{"template", "lifetime", "env"},
		// The stock account has sudo with no password.
		Manifest: Manifest{
			Filesystem: "workspace", Network: "off", Secrets: "none", Persistence: "ephemeral",
			Privilege: "root", Inbound: "none", Cost: "bounded-cloud",
		},
		// The template decides the cores and the memory.
		Limits:      Limits{Lifetime: 10 * time.Minute},
		Credentials: []string{"E2B_API_KEY", "E2B_ACCESS_TOKEN"},
		Isolation: Isolation{
			Promises:           []string{"network", "secrets", "privilege"},
			ProvidersUser:      true,
			HasSudo:            true,
			Firewall:           "E2B",
			FirewallIsReadBack: true,
		},
	},
	{
		Name: "railway", Kind: Platform,
		Keys: []string{"environment", "service"}, Required: []string{"environment"},
		// These describe a service, whose image and variables are its owner's affair.
		Manifest: Manifest{
			Filesystem: "project", Network: "on", Secrets: "provider-secret", Persistence: "named-target",
			Privilege: "root", Inbound: "none", Cost: "metered-cloud",
		},
		Credentials: []string{"RAILWAY_TOKEN", "RAILWAY_API_TOKEN"},
		Uploads:     Uploads{IgnoreFile: ".railwayignore", NeverSent: "node_modules"},
		RunsNothing: "Railway has no smoke and no run, because its sandboxes can't turn the network off",
	},
	{
		Name: "docker", Kind: Sandbox,
		Keys:     []string{"image", "runtime", "cpu", "memory", "processes", "scratch", "lifetime", "mounts", "env"},
		Manifest: localManifest, Limits: localLimits, Egress: OurProxy, LocalFolders: true,
		Isolation: Isolation{
			Promises: localPromises, Caps: Cgroups, Rootless: true,
			Inspect: "docker info", InspectImage: "docker history %s",
		},
	},
	{
		Name: "vm", Kind: Sandbox,
		Keys:     []string{"monitor", "accelerator", "kernel", "rootfs", "cpu", "memory", "lifetime", "env"},
		Manifest: localManifest, Limits: Limits{CPU: 1, Memory: 256 << 20, Lifetime: time.Hour},
		Isolation: Isolation{
			Promises: []string{"network", "secrets", "privilege", "filesystem", "memory", "cpu"},
			Caps:     VirtualMachine,
		},
	},
	{
		Name: "local", Kind: Sandbox,
		Keys:     []string{"cpu", "memory", "processes", "scratch", "lifetime", "mounts", "env"},
		Manifest: localManifest, Limits: localLimits, Egress: OurProxy, LocalFolders: true,
		Isolation: Isolation{
			Promises: localPromises, Caps: ProcessLimits,
			Inspect: "command -v bwrap; bwrap --version; uname -r",
		},
	},
}

// What the sandboxes that we build on this machine have in common.
var (
	localManifest = Manifest{
		Filesystem: "workspace", Network: "off", Secrets: "none", Persistence: "ephemeral",
		Privilege: "non-root", Inbound: "none", Cost: "free-local",
	}
	// These fit the test suite of an ordinary project.
	localLimits   = Limits{CPU: 4, Memory: 4 << 30, Processes: 1024, Scratch: 2 << 30, Lifetime: time.Hour}
	localPromises = []string{
		"network", "secrets", "privilege", "syscalls", "filesystem", "memory", "cpu", "processes", "scratch",
	}
)
