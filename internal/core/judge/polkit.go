package judge

import (
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
)

// polkitActions each let an account run any command as root.
var polkitActions = map[string]string{"systemd1.manage-units": "systemd-run", "policykit.exec": "pkexec"}

// polkitRoads reads pkcheck's exit statuses. 0 allows the action, 1 forbids it, and 2 wants an administrator's
// password, which is the default for every account. Any other is an error, as with no D-Bus.
// Then polkit can't answer systemd or pkexec either.
func (x exam) polkitRoads() (roads []road) {
	findRule := fault.OnTarget("sudo grep -rn -e Result.YES -e Any=yes /etc/polkit-1")
	r := road{needs: capability.PrivilegeSudoGated, next: findRule}
	for _, line := range x.Facts.All("polkit") {
		if action, allowed := strings.CutPrefix(line, "0 "); allowed && polkitActions[action] != "" {
			r.says = "polkit lets " + x.user() + " run " + polkitActions[action] + " as root with no password"
			roads = append(roads, r)
		}
	}
	if !x.done("polkit") && x.done("privilege") && !x.scriptIsBefore(3) {
		r.says, r.risk = "can't tell what polkit allows: pkcheck did not answer", true
		r.next = fault.OnTarget("systemctl status --no-pager polkit")
		roads = append(roads, r)
	}
	return roads
}
