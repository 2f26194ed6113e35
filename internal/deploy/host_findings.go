package deploy

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

// obstacles are all that is sure to stop the plan on the host.
func (p hostPlan) obstacles() []error {
	h, id := p.host, p.next.live
	var found []error
	for _, obstacle := range h.obstacles {
		found = append(found, p.app.explainProblem(obstacle, p.target))
	}
	if p.uploads && h.freeBytes >= 0 && h.freeBytes < p.archive.bytes {
		found = append(found, fault.New(report.DeployNotStarted, fault.OnTarget("df -h"),
			"the release needs %v, but the disk of %s has %v of free space",
			units.Size(p.archive.bytes), p.app.Path, units.Size(h.freeBytes)))
	}
	files := h.files[id]
	if p.archive != nil && p.unchanged && len(files.changed) > 0 {
		found = append(found, fault.New(report.PolicyDenied, p.show(id, files.changed[0]),
			"this release is live, but someone has changed %s in it. If that is the app's data, list it in shared. "+
				"If not, move it out of the release, and the next deploy puts the original back", nameSome(files.changed)))
	}
	// An interrupted switch may have been moving files into shared/, which the repair finishes.
	if p.archive == nil && len(files.lost) > 0 && !h.pending {
		found = append(found, fault.New(report.PolicyDenied, fault.Ours("releases %s %s", p.app.Name, p.target),
			"release %s has lost %s; go to another with --to, or deploy its folder again", id, nameSome(files.lost)))
	}
	return found
}

func (p hostPlan) show(id, name string) report.Next {
	return fault.OnTarget("ls -ld %s", p.app.Path+"/releases/"+id+"/"+name)
}

// warnings are what a person should know before the plan is applied.
func (p hostPlan) warnings() []report.Check {
	h, id := p.host, p.next.live
	checks := h.warnings(p.app, p.target)
	if h.envIsOpen {
		next := fault.OnTarget("chmod 600 %s", p.app.Path+"/"+p.app.EnvFile)
		checks = append(checks, fault.Warned("env_file", next, "every account on the host may read it"))
	}
	shared := p.release().settings.shared()
	if unseen := p.unseenData(); len(unseen) > 0 {
		checks = append(checks, fault.Warned("data", p.show(h.live, unseen[0]),
			"the live release holds %s, which release %s will not see. Nothing is deleted. "+
				"To carry it over, put this in apps/%s.toml: shared = %s",
			nameSome(unseen), id, p.app.Name, tomlfile.List(toShare(shared, p.widen(unseen)))))
	}
	changed := slices.DeleteFunc(slices.Clone(h.files[id].changed), func(name string) bool {
		return isWithinAny(name, shared)
	})
	if len(changed) > 0 && !p.unchanged && (id == h.live || !p.uploads) {
		checks = append(checks, fault.Warned("changed", p.show(id, changed[0]),
			"release %s starts with %s changed since it was deployed", id, nameSome(changed)))
	}
	if old := p.dropped(false); len(old) > 0 {
		checks = append(checks, fault.Warned("prune", fault.OnTarget("ls -l %s", p.app.Path+"/releases"),
			"%s came with no list of its files, so it stays whole; remove it once you know that it holds no data",
			"releases/"+strings.Join(old, ", releases/")))
	}
	return checks
}

// widen takes the whole top folder of a name if the new release ships none of it. A host can tell that itself only
// of a release that has a list.
func (p hostPlan) widen(names []string) []string {
	var widened []string
	for _, name := range names {
		if top, _, _ := strings.Cut(name, "/"); p.archive != nil && !p.host.hasList(p.host.live) {
			if _, ships := p.archive.tops[top+"/"]; !ships {
				name = top
			}
		}
		widened = append(widened, name)
	}
	return widened
}

// unseenData is what the live release has written or shares, and the next one does not share.
func (p hostPlan) unseenData() []string {
	h := p.host
	var data []string
	if p.next.live != h.live && p.next.live != "" {
		data = h.files[h.live].written()
		for _, name := range h.find(h.live).settings.shared() {
			data = append(data, strings.TrimSuffix(name, "/"))
		}
	}
	shared := p.release().settings.shared()
	return slices.DeleteFunc(data, func(name string) bool {
		return isWithinAny(name, shared) || isWithinAny(databaseOf(name), shared)
	})
}
