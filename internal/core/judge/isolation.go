package judge

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/secretname"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/backend/limits"
	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

// An insideView is what the isolation probe saw, and what the backend promises.
type insideView struct {
	evidence.Evidence
	backend.Isolation
}

// judgeIsolation makes one check of each promise in the backend's row.
func judgeIsolation(e evidence.Evidence) evidence.Verdict {
	v := insideView{e, backend.Of(e.Target.Backend).Isolation}
	verdict := evidence.Verdict{Facts: report.Facts{Kernel: v.fact("kernel"), Arch: v.fact("arch"), UID: v.fact("uid")}}
	for _, promise := range v.Promises {
		verdict.Checks = append(verdict.Checks, v.judge(promise))
	}
	return verdict
}

func (v insideView) judge(promise string) report.Check {
	caps := limits.For(v.Target)
	switch promise {
	case "network":
		return v.network()
	case "secrets":
		return v.secrets()
	case "privilege":
		return v.privilege()
	case "syscalls":
		return v.syscalls()
	case "filesystem":
		return v.filesystem()
	case "memory":
		return v.memory(caps)
	case "cpu":
		return v.cpu(caps)
	case "processes":
		return v.processes(caps)
	case "scratch":
		return v.scratch(caps)
	}
	return v.broken(promise, "the isolation probe does not measure this")
}

func (v insideView) fact(key string) string {
	value, _ := v.Facts.Get(key)
	return value
}

// count reads a fact that is a number above zero.
func (v insideView) count(key string) (int64, bool) {
	n, err := strconv.ParseInt(v.fact(key), 10, 64)
	return n, err == nil && n > 0
}

func (v insideView) underGVisor() bool {
	return v.Target.Runtime == "runsc" && v.fact("gvisor") == "yes"
}

// broken is a promise that does not hold, or that nothing shows to hold.
func (v insideView) broken(id, format string, args ...any) report.Check {
	if v.Inspect != "" {
		return failed(id, fault.OnClient(v.Inspect), format, args...)
	}
	return failed(id, fault.Ours("show %s", v.Target.Name), format, args...)
}

// idleTunnels appear in every network namespace once their module is loaded.
// Without a route they lead nowhere.
var idleTunnels = []string{"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"}

func namesBesides(names []string, harmless ...string) string {
	names = slices.DeleteFunc(names, func(name string) bool { return name == "lo" || slices.Contains(harmless, name) })
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// network expects a sandbox to have none, whatever its manifest would allow a run to ask for.
func (v insideView) network() report.Check {
	routed, present := namesBesides(v.Facts.All("route")), namesBesides(v.Facts.All("interface"), idleTunnels...)
	switch {
	case v.FirewallIsReadBack:
		summary := v.Firewall + " says that outbound and public inbound traffic are off; " +
			"that is its word, and can't be measured from inside"
		return report.Check{ID: "network", Status: report.Pass, Source: report.Client, Summary: summary}
	case v.Firewall != "" && routed+present != "":
		return warned("network", fault.Ours("show %s", v.Target.Name),
			"there is an interface besides loopback (%s); "+
				"that traffic is dropped is %s's word, and can't be measured from inside",
			cmp.Or(routed, present), v.Firewall)
	case routed != "":
		return v.broken("network", "there is a route out, through %s", routed)
	case v.fact("routes") != "listed" || v.fact("interface") == "":
		return v.broken("network", "could not read the interfaces and routes in /proc/net")
	case present != "":
		return v.broken("network", "there is an interface besides loopback: %s", present)
	}
	return passed("network", "only loopback, and no route out")
}

func (v insideView) secrets() report.Check {
	names := v.Facts.All("variable")
	if len(names) == 0 {
		return v.broken("secrets", "could not list the environment")
	}
	total := len(names)
	found := strings.Join(slices.DeleteFunc(names, func(name string) bool { return !secretname.Matches(name) }), ", ")
	switch allowed := v.Target.Manifest.Secrets; {
	case found == "":
		return passed("secrets", "none of %d variables is named like a secret", total)
	case allowed == capability.SecretsProvider || allowed == capability.SecretsHostEnv:
		return passed("secrets", "the environment holds %s (value not collected), as the manifest allows", found)
	case v.InspectImage != "":
		image := cmp.Or(v.Target.Image, limits.DefaultImage)
		next := fault.OnClient(v.InspectImage, image)
		return failed("secrets", next, "the image's environment holds %s (value not collected)", found)
	}
	return v.broken("secrets", "the environment holds %s (value not collected)", found)
}

func (v insideView) privilege() report.Check {
	uid, err := strconv.ParseUint(v.fact("uid"), 10, 32)
	declared := v.Target.Manifest.Privilege
	ours := !v.ProvidersUser
	switch {
	case err != nil:
		return v.broken("privilege", "could not read the uid")
	case !ours && declared == capability.PrivilegeRoot:
		return passed("privilege", "uid %d; the manifest says root", uid)
	case uid == 0 && !ours:
		next := fault.Ours("set %s manifest.privilege=root", v.Target.Name)
		return failed("privilege", next, "uid 0, but the manifest says %s", declared)
	case uid == 0 && (!v.Rootless || declared != capability.PrivilegeRootlessContainer):
		return v.broken("privilege", "uid 0, but this backend promises an unprivileged user")
	}
	sets := []string{"CapEff", "CapPrm"}
	// In a guest, no-new-privileges does the bounding set's work.
	if ours && (v.Caps != backend.VirtualMachine || v.fact("NoNewPrivs") != "1") {
		sets = append(sets, "CapBnd")
	}
	for _, set := range sets {
		if mask, err := strconv.ParseUint(v.fact(set), 16, 64); err != nil {
			return v.broken("privilege", "could not read the capabilities (%s)", set)
		} else if mask != 0 {
			return v.broken("privilege", "uid %d holds capabilities (%s %x)", uid, set, mask)
		}
	}
	return passed("privilege", "uid %d, no capabilities", uid)
}

func (v insideView) syscalls() report.Check {
	switch {
	case v.underGVisor():
		// It shows neither flag, and no call reaches the host's kernel as it is.
		return passed("syscalls", "served by gVisor's kernel")
	case v.Target.Runtime == "runsc":
		return v.broken("syscalls", "the runtime is called runsc, but the kernel inside is not gVisor")
	case v.fact("Seccomp") != "2":
		return v.broken("syscalls", "no seccomp filter is seen to be in force")
	case v.fact("NoNewPrivs") != "1":
		return v.broken("syscalls", "no-new-privileges is not seen to be set")
	}
	return passed("syscalls", "a seccomp filter is in force, and no program can gain privileges")
}

func (v insideView) filesystem() report.Check {
	modes := map[string]string{}
	for _, mount := range v.Facts.All("mount") {
		point, mode, _ := strings.Cut(mount, " ")
		modes[point] = mode // a later mount hides an earlier one
	}
	usr, separate := modes["/usr"]
	switch {
	case v.fact("socket") != "":
		return v.broken("filesystem", "a container engine's socket is within reach: %s", v.fact("socket"))
	case modes["/"] != "ro":
		return v.broken("filesystem", "/ is not seen to be read-only")
	case separate && usr != "ro":
		return v.broken("filesystem", "/usr is not read-only")
	}
	return passed("filesystem", "the root is read-only, and no container engine's socket is in it")
}

// atMost judges a size that the sandbox reports in units of so many bytes.
func (v insideView) atMost(id, key string, unit int64, limit units.Size, format string) report.Check {
	const page = 64 << 10 // the kernel rounds up
	n, ok := v.count(key)
	if !ok || n > (int64(limit)+page)/unit {
		return v.broken(id, "no cap of %v is seen to be in force", limit)
	}
	return passed(id, format, units.Size(n*unit))
}

func (v insideView) scratch(caps limits.Limits) report.Check {
	check := v.atMost("scratch", "scratch_kib", 1<<10, caps.Scratch, "/tmp holds %v")
	if check.Status != report.Pass || v.fact("scratch_writable") == "yes" {
		return check
	}
	if v.InspectImage != "" {
		return failed("scratch", fault.Ours("set %s image=", v.Target.Name),
			"the command can't write to /tmp, which has the mode of the image's own; give that the mode 1777")
	}
	return v.broken("scratch", "the command can't write to /tmp")
}

func (v insideView) memory(caps limits.Limits) report.Check {
	switch {
	case v.Caps == backend.ProcessLimits:
		return v.atMost("memory", "data_kib", 1<<10, caps.HardData(),
			"one process can reserve %v; "+
				"the total in use is watched from outside, and ends the run at "+caps.Memory.String())
	case v.underGVisor(), v.Caps == backend.VirtualMachine:
		return v.atMost("memory", "memory_kib", 1<<10, caps.Memory, "%v in all")
	}
	return v.atMost("memory", "group_memory", 1, caps.Memory, "%v in all")
}

func (v insideView) cpu(caps limits.Limits) report.Check {
	var cores float64
	switch {
	case v.underGVisor():
		return report.Check{
			ID:      "cpu",
			Status:  report.Skip,
			Source:  report.Target,
			Summary: "Docker holds the cap outside gVisor, where it can't be seen from inside",
		}
	case v.Caps == backend.ProcessLimits, v.Caps == backend.VirtualMachine:
		n, _ := v.count("cores")
		cores = float64(n)
	default:
		quotaText, periodText, _ := strings.Cut(v.fact("group_cpu"), " ")
		quota, _ := strconv.Atoi(quotaText)
		period, _ := strconv.Atoi(periodText)
		cores = float64(quota) / float64(period)
	}
	if !(cores > 0 && cores <= caps.CPU+0.001) {
		return v.broken("cpu", "no cap of %v cores is seen to be in force", caps.CPU)
	}
	return passed("cpu", "%.3g of this machine's cores", cores)
}

func (v insideView) processes(caps limits.Limits) report.Check {
	key := "group_processes"
	if v.Caps == backend.ProcessLimits || v.underGVisor() {
		key = "processes"
	}
	n, ok := v.count(key)
	if !ok || n > int64(caps.HardProcesses()) {
		return v.broken("processes", "no cap of %d is seen to be in force", caps.Processes)
	}
	return passed("processes", "a run ends above %d; the kernel allows %d, ours included", caps.Processes, n)
}
