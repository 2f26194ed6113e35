package judge

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

func judgeSystem(x exam) report.Check {
	facts := x.systemFacts()
	switch {
	case !x.done("system"):
		return x.stuck(true, fault.OnTarget("uname -a; id -u"), "uname or id")
	case facts.UID == "" || facts.Kernel == "":
		next := fault.Ours("doctor %s -v", x.Target.Name)
		return x.fail(next, "the host did not report its kernel and the account's uid")
	}
	system := strings.TrimSpace(facts.Kernel + " " + facts.Arch)
	if facts.OS != brief(x.text("ostype")) {
		system = facts.OS + ", " + system
	}
	return x.pass("%s", system)
}

func (x exam) systemFacts() report.Facts {
	facts := report.Facts{
		OS:        brief(strings.Trim(x.text("os"), `"'`)),
		Kernel:    brief(x.text("ostype") + " " + x.text("osrelease")),
		Arch:      brief(x.text("arch")),
		Hostname:  brief(x.text("hostname")),
		MachineID: machineDigest(x.text("machine")),
	}
	if facts.OS == "" {
		facts.OS = brief(x.text("ostype"))
	}
	if uid, ok := parseCount(x.text("uid"), math.MaxUint32); ok {
		facts.UID = strconv.FormatInt(uid, 10)
	}
	return facts
}

// machineDigest is keyed by the id, as machine-id(5) asks, so that it can't be
// matched with another program's. An image's blank id identifies nothing.
func machineDigest(id string) string {
	raw, err := hex.DecodeString(id)
	if err != nil || len(raw) != 16 || strings.Trim(id, "0") == "" {
		return ""
	}
	mac := hmac.New(sha256.New, raw)
	mac.Write([]byte("spark-remote"))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// describeSystem runs first, so it may set the facts as a whole.
func describeSystem(x exam, facts *report.Facts) { *facts = x.systemFacts() }
