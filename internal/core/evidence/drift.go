package evidence

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
)

// A Drift is one fact that differs between two baselines.
type Drift struct {
	From, To string
	Summary  string
	// Command says more about the fact on the target. It is empty if the summary says all.
	Command string
}

// Compare returns the drifts, and how many facts both baselines have.
func Compare(was, is Baseline) (drifts []Drift, compared int) {
	var c comparison
	c.value("machine id", was.MachineID, is.MachineID, "")
	c.set("joined group", "left group", was.Groups, is.Groups, "")
	c.value("sudo", was.Sudo, is.Sudo, "sudo -l")
	if was.Boot != is.Boot {
		was.Listeners, is.Listeners = withoutRenumbered(was.Listeners, is.Listeners)
	}
	c.set("new listener", "closed listener", was.Listeners, is.Listeners, "ss -ltne || netstat -ltne")
	c.value("kernel", was.Kernel, is.Kernel, "")
	c.value("GPUs", was.GPUs, is.GPUs, "nvidia-smi")
	return c.drifts, c.compared
}

type comparison struct {
	compared int
	drifts   []Drift
}

func (c *comparison) value(name, was, is, command string) {
	if was == "" || is == "" {
		return
	}
	c.compared++
	if was != is {
		c.drifts = append(c.drifts, Drift{was, is, name + " changed from " + was + " to " + is, command})
	}
}

func (c *comparison) set(gained, lost string, was, is []string, command string) {
	if was == nil || is == nil {
		return
	}
	c.compared++
	var says []string
	if items := without(is, was); len(items) > 0 {
		says = append(says, gained+" "+firstOf(items, 8))
	}
	if items := without(was, is); len(items) > 0 {
		says = append(says, lost+" "+firstOf(items, 8))
	}
	if len(says) > 0 {
		c.drifts = append(c.drifts, Drift{firstOf(was, 64), firstOf(is, 64), strings.Join(says, "; "), command})
	}
}

func firstOf(items []string, limit int) string {
	return cmp.Or(excerpt.List(items, limit), "none")
}

func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

// withoutRenumbered leaves out the ports that the kernel picks anew at each boot,
// as it does for NFS, unless there are now more of them.
func withoutRenumbered(was, is []string) ([]string, []string) {
	fixed := func(listeners []string) []string {
		return slices.DeleteFunc(slices.Clone(listeners), func(text string) bool {
			listener, _ := netip.ParseAddrPort(text)
			return listener.Port() >= 32768
		})
	}
	fixedWas, fixedIs := fixed(was), fixed(is)
	if len(is)-len(fixedIs) > len(was)-len(fixedWas) {
		return was, is
	}
	return fixedWas, fixedIs
}
