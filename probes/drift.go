package probes

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/evidence"
	"github.com/spark-remote/spark-remote/internal/fault"
	"github.com/spark-remote/spark-remote/report"
)

// observed holds what this doctor learned in full; the rest is left empty.
func (x exam) observed() evidence.Baseline {
	facts := x.systemFacts()
	now := evidence.Baseline{Time: x.Sent, Boot: brief(x.text("boot")), Kernel: facts.Kernel, MachineID: facts.MachineID, Sudo: x.sudo().level}
	if groups, whole := x.groups(); whole {
		for _, group := range groups {
			now.Groups = append(now.Groups, brief(group.name))
		}
		now.Groups = distinct(now.Groups)
	}
	if open, whole := x.listeners(); whole {
		now.Listeners = addresses(open)
	}
	if gpus, known := x.gpus(); known {
		now.GPUs = describeGPUs(gpus)
	}
	return now
}

// rememberBaseline keeps what this doctor could not see, so that a change is not
// lost to one stuck tool.
func rememberBaseline(x exam, memory *evidence.Memory) {
	now := x.observed()
	if last := x.Baseline; last != nil {
		now.Kernel, now.MachineID = cmp.Or(now.Kernel, last.Kernel), cmp.Or(now.MachineID, last.MachineID)
		now.Sudo, now.GPUs = cmp.Or(now.Sudo, last.Sudo), cmp.Or(now.GPUs, last.GPUs)
		if now.Groups == nil {
			now.Groups = last.Groups
		}
		if now.Listeners == nil {
			now.Listeners, now.Boot = last.Listeners, last.Boot
		}
	}
	memory.Baseline = &now
}

// changes are the differences found so far, and a command that shows the first.
type changes struct {
	compared int
	says     []string
	next     report.Next
}

func (c *changes) add(says, command string) {
	if len(c.says) == 0 {
		c.next = fault.OnTarget(command)
	}
	c.says = append(c.says, says)
}

func (c *changes) value(name, was, is, command string) {
	if was == "" || is == "" {
		return
	}
	c.compared++
	if was != is {
		c.add(name+" changed from "+was+" to "+is, command)
	}
}

func (c *changes) set(gained, lost string, was, is []string, command string) {
	if was == nil || is == nil {
		return
	}
	c.compared++
	if items := without(is, was); len(items) > 0 {
		c.add(gained+" "+few(items), command)
	}
	if items := without(was, is); len(items) > 0 {
		c.add(lost+" "+few(items), command)
	}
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

func judgeDrift(x exam) report.Check {
	if x.Baseline == nil {
		return x.skip("no earlier passing doctor to compare with")
	}
	was, is := *x.Baseline, x.observed()
	var c changes
	c.value("machine id", was.MachineID, is.MachineID, "hostnamectl")
	c.set("joined group", "left group", was.Groups, is.Groups, "id")
	c.value("sudo", was.Sudo, is.Sudo, "sudo -l")
	if was.Boot != is.Boot {
		was.Listeners, is.Listeners = withoutRenumbered(was.Listeners, is.Listeners)
	}
	c.set("new listener", "closed listener", was.Listeners, is.Listeners, "sudo ss -ltnp")
	c.value("kernel", was.Kernel, is.Kernel, "uname -a")
	c.value("GPUs", was.GPUs, is.GPUs, "nvidia-smi")
	since := was.Time.In(x.Sent.Location()).Format("Mon 2 Jan 15:04")
	switch {
	case len(c.says) > 0:
		return x.warn(c.next, "since %s: %s", since, strings.Join(c.says, "; "))
	case c.compared == 0:
		return x.skip("nothing could be compared with the doctor of %s", since)
	}
	return x.pass("no change since %s", since)
}
