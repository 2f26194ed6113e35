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

// lastingTypes are those of disks and network file systems.
var lastingTypes = strings.Fields(`ext2 ext3 ext4 xfs btrfs zfs f2fs jfs vfat exfat ntfs ntfs3
	nfs nfs4 cifs smb3 ceph lustre beegfs gpfs virtiofs fuse.glusterfs`)

var (
	// Describing every active unit takes longer than any question of a doctor.
	allServices     = alone("all_services", 20)
	allUserServices = alone("all_user_services", 20)
	allMounts       = alone("all_mounts", batchSeconds)
	allSpace        = alone("all_space", batchSeconds, lastingTypes...)
)

// Survey returns the questions whose answers Learn takes.
func Survey() Questions {
	return arrange([]question{allServices, allUserServices, socketsQuestion, allMounts, allSpace})
}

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
	if system := a.to(allServices); system.has("unmanaged") {
		learned.Text += "\n# Neither systemd nor OpenRC started this host, so it has no services to list.\n"
	} else {
		learned.add("services", "Units that run and start at boot, without the system's own.",
			system.problem, learnServices(system, false))
	}
	own := a.to(allUserServices)
	learned.add("account's units", "The account's own units.", own.problem, learnServices(own, true))
	ports, problem := a.learnPorts()
	learned.add("ports", "Ports that listen, without those that are handed out anew.", problem, ports)
	learned.add("mounts", "Disks and network file systems.", a.to(allMounts).problem, a.learnMounts())
	learned.add("free space", "", a.to(allSpace).problem, nil)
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

// learnServices writes only what a doctor would pass.
func learnServices(r *reply, ofUser bool) []Draft {
	// These belong to the init system, or to a terminal.
	passing := strings.Fields(`agetty* dbus* unattended-upgrades console-setup keyboard-setup setvtrgb kmod* modprobe@*
		plymouth* blk-availability finalrd cloud-config cloud-final cloud-init* gpg-agent* dirmngr* rmnologin bootlogs`)
	m := readManager(r)
	var drafts []Draft
	for _, id := range slices.Compact(slices.Sorted(slices.Values(r.all("active")))) {
		u, name := m.units[id], strings.TrimSuffix(id, ".service")
		if u == nil || u.fileState == "static" || fitsAny(passing, name) {
			continue
		}
		check := service{name: id, enabled: new(true), ofUser: ofUser, oneshot: u.hasLostItsDaemon()}
		if found := check.judgeUnit(Evidence{}, m, r); found.presence != present || len(found.flaws) > 0 {
			continue
		}
		draft := Draft{}.WithText("service", name).With("enabled", "true")
		if ofUser {
			draft = draft.WithText("scope", "user")
		}
		if check.oneshot {
			draft = draft.With("oneshot", "true")
		}
		drafts = append(drafts, draft)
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
			if lasts(protocol, socket.AddrPort) {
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

// A lastingMount is a disk or a network file system that does not come and go.
type lastingMount struct {
	path, kind string
	readOnly   bool
}

func (a *answers) lastingMounts() (mounts []lastingMount) {
	// Containers, snaps and removable media come and go. The files in /etc are a container's own.
	passing := strings.Fields(
		"/proc/* /sys/* /dev/* /run/* /etc/* /tmp/* /snap/* /var/snap/* /media/* /var/lib/docker/* " +
			"/var/lib/containers/* /var/lib/containerd/* /var/lib/kubelet/* /var/lib/lxd/* /var/lib/incus/* */.zfs/*")
	kinds, automatic, readOnly := map[string]string{}, map[string]bool{}, map[string]bool{}
	for _, row := range a.to(allMounts).all("mount") {
		if fields := strings.Split(row, " "); len(fields) == 3 {
			kinds[fields[0]] = fields[1]
			readOnly[fields[0]] = strings.HasPrefix(fields[2], "ro")
			automatic[fields[0]] = automatic[fields[0]] || fields[1] == "autofs"
		}
	}
	for _, point := range slices.Sorted(maps.Keys(kinds)) {
		isAutomatic := automatic[point] || automatic[path.Dir(point)]
		if slices.Contains(lastingTypes, kinds[point]) && !fitsAny(passing, point) && !isAutomatic {
			mounts = append(mounts, lastingMount{unescapeMount.Replace(point), kinds[point], readOnly[point]})
		}
	}
	return mounts
}

func (a *answers) learnMounts() []Draft {
	usages := map[string]usage{}
	for _, row := range a.to(allSpace).all("space") {
		if fields := strings.SplitN(row, " ", 7); len(fields) == 7 {
			usages[fields[6]], _ = readUsage(row)
		}
	}
	var drafts []Draft
	for _, m := range a.lastingMounts() {
		draft := Draft{}.WithText("mount", m.path).WithText("type", m.kind)
		if found, known := usages[m.path]; known && !m.readOnly {
			draft = draft.WithText("min_free", learnedMinFree(found))
		}
		drafts = append(drafts, draft)
	}
	return drafts
}

// learnedMinFree is a tenth, or half of what is free if that is less. It is never so low that a full disk passes.
func learnedMinFree(found usage) string {
	return fmt.Sprintf("%d%%", max(1, min(10, int(found.percent/2))))
}

func fitsAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return wildcard.Match(pattern, name) })
}
