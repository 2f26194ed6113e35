package declared

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/declared/version"
)

// runningKernel is the setting whose check may have pending_reboot.
const runningKernel = "kernel.osrelease"

// A rebootCheck asks whether an upgrade waits for a reboot.
type rebootCheck struct{ pending bool }

var (
	rebootQuestion = alone("reboot", batchSeconds).onlyToday()
	// The released builtin/baseline asked only for this file, and its authorize lines are bound to that.
	releasedRebootQuestion = batched("files", "/var/run/reboot-required").onlyReleased()
)

func (c rebootCheck) value() string { return runningKernel }

func (c rebootCheck) qualifiers() []string { return []string{"pending_reboot"} }

func (c rebootCheck) questions() []question {
	return []question{rebootQuestion, releasedRebootQuestion}
}

func (c rebootCheck) judge(a *answers) finding {
	result := look(fault.OnTarget("uname -r; ls /lib/modules"))
	r := a.to(rebootQuestion)
	if r.problem != "" || r.first("running") == "" {
		return result.couldNotLook(cmp.Or(r.problem, "uname gave no release"))
	}
	reason := cmp.Or(rebootFlag(r), rpmRebootReason(r), kernelRebootReason(r))
	result = result.is(present, "%s runs, and no upgrade waits for a reboot", shown(r.first("running")))
	if reason != "" {
		result.found = reason
		result.next = fault.OnTarget("sudo reboot")
	}
	result.expect(c.pending || reason == "", "%s; an administrator should reboot the host", reason)
	result.expect(!c.pending || reason != "", "no reboot is pending; expected one")
	return result
}

func rebootFlag(r *reply) string {
	if !r.has("flag") {
		return ""
	}
	return shown(r.first("flag")) + " asks for a reboot"
}

// rpmRebootReason reads rows of "NAME VERSION INSTALL-TIME". A system with no kernel of its own is a container.
func rpmRebootReason(r *reply) (reason string) {
	var booted int64
	fmt.Sscanf(r.first("booted"), "btime %d", &booted)
	running, own := r.first("running"), ""
	kernels := map[string][]string{} // by package
	for _, row := range r.all("rpm") {
		var name, release string
		var installed int64
		fmt.Sscan(row, &name, &release, &installed)
		if !strings.HasPrefix(name, "kernel") {
			if booted > 0 && installed > booted {
				reason = shown(name) + " was upgraded after the boot"
			}
			continue
		}
		kernels[name] = append(kernels[name], release)
		kernels[""] = append(kernels[""], release)
		if running == release || strings.HasPrefix(running, release+".") {
			own = name
		}
	}
	if len(kernels) == 0 {
		return ""
	}
	return cmp.Or(newerKernel(running, kernels[own], version.RPM), reason)
}

// kernelRebootReason goes by the folders of modules. Arch and Alpine remove that of the kernel that runs.
func kernelRebootReason(r *reply) string {
	running := r.first("running")
	alike := slices.DeleteFunc(slices.Clone(r.all("kernel")), func(release string) bool {
		return flavourOf(release) != flavourOf(running)
	})
	return newerKernel(running, alike, version.Dpkg)
}

// flavourOf is "cloudamd" for 6.1.0-18-cloud-amd64. A newer kernel of another flavour is no upgrade.
func flavourOf(release string) string {
	return strings.Join(strings.FieldsFunc(release, func(r rune) bool { return !unicode.IsLetter(r) }), "")
}

func newerKernel(running string, installed []string, order version.Order) string {
	if len(installed) == 0 {
		return ""
	}
	newest := slices.MaxFunc(installed, order)
	if order(newest, running) <= 0 {
		return ""
	}
	return fmt.Sprintf("the kernel %s is installed, and %s still runs", shown(newest), shown(running))
}
