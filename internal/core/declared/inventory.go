package declared

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

var (
	systemQuestion  = alone("system", batchSeconds)
	allPackages     = alone("all_packages", batchSeconds)
	enabledServices = alone("enabled_services", batchSeconds)
)

// ownToEachHost are the files and the sysctls that differ between hosts by nature.
var ownToEachHost = strings.Fields(`/etc/hostname /etc/machine-id /var/lib/dbus/machine-id /etc/ssh/ssh_host_*
	/proc/* kernel/hostname kernel/random/*`)

// An Inventory is what diff asks of one target.
type Inventory struct {
	files   []string
	sysctls []sysctl
	// closed are those of the files that the account is not meant to read.
	closed []string
	// ports are compared even where their numbers look temporary.
	ports []uint16
	// barred counts the secret files that are declared, and may not be hashed.
	barred int
	// mayReadSecrets says that the manifest allows a look into a secret file.
	mayReadSecrets bool
}

// NewInventory takes the files, the ports and the sysctls of a target's checks.
func NewInventory(checks []Check, manifest capability.Manifest) Inventory {
	inv := Inventory{mayReadSecrets: manifest.Permits(capability.SecretAccess).Decision == capability.Allow}
	for _, check := range checks {
		switch subject := check.assertion.(type) {
		case file:
			switch {
			case fitsAny(ownToEachHost, subject.path):
			case isSecret(subject.path) && !inv.mayReadSecrets:
				inv.barred++
			default:
				inv.files = append(inv.files, subject.path)
				if subject.isMeantToBeClosed() {
					inv.closed = append(inv.closed, subject.path)
				}
			}
		case port:
			inv.ports = append(inv.ports, subject.number)
		case sysctl:
			if !fitsAny(ownToEachHost, subject.path()) {
				inv.sysctls = append(inv.sysctls, subject)
			}
		}
	}
	return inv
}

func (inv Inventory) digest(path string) question {
	return alone("digest", usualSeconds, path, secretsField(inv.mayReadSecrets))
}

// Questions returns the input of the declared probe, whose answers Read takes.
func (inv Inventory) Questions() Questions {
	all := []question{systemQuestion, allPackages, enabledServices, socketsQuestion, allMounts}
	for _, path := range inv.files {
		all = append(all, inv.digest(path))
	}
	for _, setting := range inv.sysctls {
		all = append(all, setting.setting())
	}
	return arrange(all)
}

// Describe says in words what the questions reveal.
func (inv Inventory) Describe() []string {
	texts := []string{"diff: the lists of packages, enabled services, listeners and mounts"}
	for _, path := range inv.files {
		texts = append(texts, "diff: the hash of "+path+", or of what it leads to")
	}
	return texts
}

// Classes are what the manifest must allow, beyond the probe's own.
func (inv Inventory) Classes() []capability.Class {
	if slices.ContainsFunc(inv.files, isSecret) {
		return []capability.Class{capability.SecretAccess}
	}
	return nil
}

// A reading is an inventory on its way from answers to a snapshot.
type reading struct {
	*answers
	parts    map[string]map[string]string
	problems []report.Check
	disguise func(string) string
}

// Read returns a value for each name of each kind, and a check for all that could not be read.
// A kind that could not be read whole is left out. disguise stands in for a file's hash.
func (inv Inventory) Read(e Evidence, disguise func(string) string) (map[string]map[string]string, []report.Check) {
	r := &reading{answers: newAnswers(inv.Questions(), e), parts: map[string]map[string]string{}, disguise: disguise}
	r.readSystem()
	r.readPackages()
	r.readServices()
	r.readListeners(inv.ports)
	r.readMounts()
	r.parts["sysctl"], r.parts["file"] = map[string]string{}, map[string]string{}
	for _, setting := range inv.sysctls {
		r.readSysctl(setting)
	}
	for _, path := range inv.files {
		r.readFile(path, r.to(inv.digest(path)), slices.Contains(inv.closed, path))
	}
	if inv.barred > 0 {
		r.problems = append(r.problems, fault.Warned("secret_files", fault.Ours("show %s", r.Target),
			"%s went uncompared, since the manifest does not allow secret_access", excerpt.Count(inv.barred, "secret file")))
	}
	return r.parts, r.problems
}

// begin starts a part, unless its answer has a problem.
func (r *reading) begin(kind, problem string) bool {
	if problem != "" {
		r.problems = append(r.problems, fault.Failed(kind, r.nextForGap(), "could not look: %s", problem))
		return false
	}
	r.parts[kind] = map[string]string{}
	return true
}

// nextForGap offers more time only if some answer did not end.
func (r *reading) nextForGap() report.Next {
	for _, reply := range r.replies {
		if !reply.has("end") {
			return fault.Ours("diff %s --timeout 2m", r.Target)
		}
	}
	return fault.Ours("doctor %s", r.Target)
}

// add joins the values of a name that occurs twice, such as a kernel's versions.
func (r *reading) add(kind, name, value string) {
	const mostValues = 32
	name, value = shown(name), r.distinct(value)
	if earlier, twice := r.parts[kind][name]; twice {
		values := append(strings.Split(earlier, ", "), value)
		values = slices.Compact(slices.Sorted(slices.Values(values)))
		value = strings.Join(values[:min(len(values), mostValues)], ", ")
	}
	r.parts[kind][name] = value
}

// distinct is a value as it may be shown. Two that differ only in what is cut or redacted still differ.
func (r *reading) distinct(value string) string {
	text := shown(value)
	if text != strings.Join(strings.Fields(value), " ") {
		text += " (" + r.disguise(value) + ")"
	}
	return text
}

// rows unpacks what tell_rows sent.
func rows(r *reply, key string) (all [][]string) {
	for _, line := range r.all(key) {
		for row := range strings.FieldsSeq(line) {
			all = append(all, strings.Split(strings.Trim(row, ","), ","))
		}
	}
	return all
}

func (r *reading) readSystem() {
	reply := r.to(systemQuestion)
	kernel := strings.Fields(reply.first("kernel"))
	problem := reply.problem
	if len(kernel) != 3 {
		problem = cmp.Or(problem, "uname gave no answer")
	}
	if !r.begin("system", problem) || !r.begin("kernel", "") {
		return
	}
	r.add("system", "name", cmp.Or(strings.Trim(reply.first("os"), `"'`), kernel[0]))
	r.add("system", "architecture", kernel[2])
	r.add("kernel", "release", kernel[1])
}

// readPackages reads rows of NAME, VERSION, STATE and more.
func (r *reading) readPackages() {
	reply := r.to(allPackages)
	problem := reply.problem
	if !reply.has("packages") {
		problem = cmp.Or(problem, "none of dpkg, rpm, apk and pacman lists any package")
	}
	if !r.begin("package", problem) {
		return
	}
	for _, row := range rows(reply, "packages") {
		row = append(row, "", "")
		switch name, version, state := row[0], row[1], row[2]; state {
		case "not-installed", "config-files":
		case "installed", "triggers-pending", "triggers-awaited":
			r.add("package", name, version)
		default:
			r.add("package", name, version+" ("+state+")")
		}
	}
}

func (r *reading) readServices() {
	reply := r.to(enabledServices)
	if !r.begin("service", reply.problem) {
		return
	}
	if reply.has("no-manager") {
		r.add("service", "manager", "neither systemd nor OpenRC")
	}
	for _, row := range rows(reply, "services") {
		r.add("service", strings.TrimSuffix(row[0], ".service"), "enabled")
	}
}

// readListeners leaves out a host's own addresses, which differ by nature.
func (r *reading) readListeners(declared []uint16) {
	tcp, tcpProblem := r.sockets("tcp")
	udp, udpProblem := r.sockets("udp")
	if !r.begin("listener", cmp.Or(tcpProblem, udpProblem)) {
		return
	}
	for protocol, sockets := range map[string][]socket{"tcp": tcp, "udp": udp} {
		for _, socket := range sockets {
			reach := "one address"
			if socket.Addr().IsLoopback() {
				reach = "loopback"
			} else if socket.Addr().IsUnspecified() {
				reach = "all addresses"
			}
			if lasts(protocol, socket.AddrPort) || slices.Contains(declared, socket.Port()) {
				r.add("listener", fmt.Sprintf("%d/%s", socket.Port(), protocol), reach)
			}
		}
	}
}

func (r *reading) readMounts() {
	if !r.begin("mount", r.to(allMounts).problem) {
		return
	}
	for _, m := range r.lastingMounts() {
		value := m.kind
		if m.readOnly {
			value += " read-only"
		}
		r.add("mount", m.path, value)
	}
}

func (r *reading) readSysctl(s sysctl) {
	reply := r.to(s.setting())
	state, value := s.read(r.answers)
	name := strings.ReplaceAll(s.path(), "/", ".")
	switch state {
	case "is":
		r.add("sysctl", name, cmp.Or(value, "empty"))
	case "missing":
		r.add("sysctl", name, "missing")
	default:
		r.leaveOut("sysctl:"+name, fault.OnTarget("ls -ld %s", "/proc/sys/"+s.path()), reply, "this account may not read it")
	}
}

func (r *reading) readFile(path string, reply *reply, isMeantToBeClosed bool) {
	id, next := "file:"+path, fault.OnTarget("ls -ld %s", path)
	switch {
	case reply.has("secret"):
		r.leaveOut(id, next, reply, "it is also the secret file "+shown(reply.first("secret")))
	case reply.problem == "" && reply.has("link"):
		r.add("file", path, "a link to "+reply.first("link"))
		r.problems = append(r.problems, fault.Failed(id, fault.OnTarget("readlink -f %s", path),
			"only the link was compared, since it may lead to a secret file; declare the real path instead"))
	case reply.problem == "" && reply.has("is"):
		r.add("file", path, reply.first("is"))
	case reply.problem == "" && len(reply.first("digest")) == 64:
		r.add("file", path, r.disguise(reply.first("digest")))
	case isMeantToBeClosed && reply.has("closed"):
		r.problems = append(r.problems, fault.Warned(id, next, "it is left out, since this account is not meant to read it"))
	default:
		r.leaveOut(id, next, reply, "no tool gave its hash")
	}
}

func (r *reading) leaveOut(id string, next report.Next, reply *reply, otherwise string) {
	r.problems = append(r.problems, fault.Failed(id, next, "it was not compared: %s", cmp.Or(reply.problem, otherwise)))
}
