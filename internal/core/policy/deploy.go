package policy

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/targets"
)

// Deploys is the [deploy] table.
type Deploys struct {
	// Preapproved holds standing approvals, each as APP:TAG.
	Preapproved []string `toml:"preapproved"`
}

func (d *Deploys) setDefaults() {}

func (d *Deploys) check(file *tomlfile.File) error {
	for _, entry := range d.Preapproved {
		app, tag, _ := strings.Cut(entry, ":")
		if targets.CheckName(app) != nil || targets.CheckName(tag) != nil {
			return file.Errorf("deploy.preapproved",
				`holds %q, but each entry must be APP:TAG, such as "shop:staging"`, entry)
		}
	}
	return nil
}

// Covers reports whether an app has a standing approval for a target with these tags.
func (d Deploys) Covers(app string, tags []string) bool {
	return slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(d.Preapproved, app+":"+tag) })
}
