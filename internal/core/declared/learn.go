package declared

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/wildcard"
	"github.com/spark-remote/spark-remote/redact"
)

// maxLearned keeps each part of a learned profile short enough to read.
const maxLearned = 50

var (
	allServices = alone("all_services", batchSeconds)
	allMounts   = alone("all_mounts", batchSeconds)
)

// Survey returns the questions whose answers Learn takes.
func Survey() Questions { return arrange([]question{allServices, socketsQuestion, allMounts}) }

// Learned is a profile that describes a host.
type Learned struct {
	Text   string
	Checks int
	// Problems say what could not be looked at.
	Problems []string
}

// Learn writes a profile of a host's services, ports and mounts. It leaves out what changes by itself.
func Learn(target string, e Evidence) Learned {
	a := newAnswers(Survey(), e)
	learned := Learned{
		Text: fmt.Sprintf("# read-only: learned from %s on %s. Keep what matters, and delete the rest.\nversion = 1\n",
			target, e.Now.Format(time.DateOnly)),
	}
	learned.add("services",
		"Services that are enabled and running, without the system's own.",
		a.to(allServices).problem, a.learnServices())
	ports, problem := a.learnPorts()
	learned.add("ports", "Ports that listen, without those that are handed out anew.", problem, ports)
	learned.add("mounts", "Disks and network file systems.", a.to(allMounts).problem, a.learnMounts())
	return learned
}

func (l *Learned) add(what, comment, problem string, drafts []Draft) {
	if problem != "" {
		l.Problems = append(l.Problems, "the "+what+" could not be listed: "+problem)
		l.Text += "\n# The " + what + " could not be listed.\n"
		return
	}
	// The names are the host's, so one that is not plain text is left out.
	drafts = slices.DeleteFunc(drafts, func(draft Draft) bool {
		_, err := draft.Validate()
		return err != nil || strings.Contains(draft.String(), `\u`) || redact.String(draft.String()) != draft.String()
	})
	if len(drafts) == 0 {
		return
	}
	l.Text += "\n# " + comment
	for _, draft := range drafts[:min(len(drafts), maxLearned)] {
		l.Text += "\n" + draft.String()
		l.Checks++
	}
	if len(drafts) > maxLearned {
		l.Text += fmt.Sprintf("\n# %d more %s were left out.\n", len(drafts)-maxLearned, what)
	}
}

func (a *answers) learnServices() []Draft {
	// These belong to the init system, or to one login or terminal.
	passing := []string{"systemd-*", "getty@*", "serial-getty@*", "user@*", "agetty*", "dbus*", "unattended-upgrades"}
	var drafts []Draft
	for _, name := range slices.Compact(slices.Sorted(slices.Values(a.to(allServices).all("service")))) {
		name = strings.TrimSuffix(name, ".service")
		if !fitsAny(passing, name) {
			drafts = append(drafts, Draft{}.WithText("service", name).With("enabled", "true"))
		}
	}
	return drafts
}

func (a *answers) learnPorts() (drafts []Draft, problem string) {
	isTCP := map[uint16]bool{}
	for _, protocol := range []string{"tcp", "udp"} {
		sockets, trouble := a.sockets(protocol)
		problem = cmp.Or(problem, trouble)
		exposed := map[uint16]bool{}
		for _, socket := range sockets {
			if lasts(protocol, socket) {
				exposed[socket.Port()] = exposed[socket.Port()] || !socket.Addr().IsLoopback()
			}
		}
		for _, number := range slices.Sorted(maps.Keys(exposed)) {
			draft := Draft{}.With("port", strconv.Itoa(int(number)))
			switch {
			case protocol == "tcp":
				isTCP[number] = true
			case isTCP[number]:
				draft = draft.WithText("protocol", protocol).WithText("name", fmt.Sprintf("port:%d/udp", number))
			default:
				draft = draft.WithText("protocol", protocol)
			}
			if !exposed[number] {
				draft = draft.With("loopback_only", "true")
			}
			drafts = append(drafts, draft)
		}
	}
	return drafts, problem
}

// lasts is false for a port that the kernel picked, a DHCP client's, and that of a forwarded X display.
func lasts(protocol string, socket netip.AddrPort) bool {
	number := socket.Port()
	if protocol == "udp" {
		return number < 1024 && number != 68 && number != 546
	}
	isDisplay := socket.Addr().IsLoopback() && number >= 6010 && number < 6100
	return number < 32768 && !isDisplay
}

func (a *answers) learnMounts() []Draft {
	lasting := strings.Fields(`ext? xfs btrfs zfs f2fs jfs vfat exfat ntfs*
		nfs nfs4 cifs smb3 ceph lustre beegfs gpfs virtiofs fuse.glusterfs`)
	// Containers, snaps and removable media come and go. The files in /etc are a container's own.
	passing := strings.Fields(
		"/proc/* /sys/* /dev/* /run/* /etc/* /tmp/* /snap/* /var/snap/* /media/* /var/lib/docker/* " +
			"/var/lib/containers/* /var/lib/containerd/* /var/lib/kubelet/* /var/lib/lxd/* /var/lib/incus/* */.zfs/*")
	kinds, automatic := map[string]string{}, map[string]bool{}
	for _, row := range a.to(allMounts).all("mount") {
		if fields := strings.Split(row, " "); len(fields) == 3 {
			kinds[fields[0]] = fields[1]
			automatic[fields[0]] = automatic[fields[0]] || fields[1] == "autofs"
		}
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	var drafts []Draft
	for _, point := range slices.Sorted(maps.Keys(kinds)) {
		isAutomatic := automatic[point] || automatic[path.Dir(point)]
		if fitsAny(lasting, kinds[point]) && !fitsAny(passing, point) && !isAutomatic {
			drafts = append(drafts, Draft{}.WithText("mount", unescape.Replace(point)).WithText("type", kinds[point]))
		}
	}
	return drafts
}

func fitsAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return wildcard.Match(pattern, name) })
}
