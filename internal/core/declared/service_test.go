package declared

import (
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/report"
)

// systemd describes units, each as "NAME KEY=VALUE…", on a host that booted 1000 seconds ago.
func systemd(described ...string) said {
	lines := []string{"clock 0 1000", "unit default.target\tId=multi-user.target\tNames=multi-user.target default.target"}
	for _, unit := range described {
		name, properties, _ := strings.Cut(unit, " ")
		lines = append(lines, "unit "+name+"\tLoadState=loaded\t"+strings.ReplaceAll(properties, " ", "\t"))
	}
	return said{"services": strings.Join(lines, "\n")}
}

const (
	runningUnit = "ActiveState=active SubState=running "
	exitedUnit  = "ActiveState=active SubState=exited "
	deadUnit    = "ActiveState=inactive SubState=dead "
	atBootUnit  = "WantedBy=multi-user.target Link=/etc/systemd/system/multi-user.target.wants "
)

func TestWhetherAServiceRuns(t *testing.T) {
	const tenSecondsOld, old = "ActiveEnterTimestampMonotonic=990000000 ", "ActiveEnterTimestampMonotonic=9000000 "
	umbrella := "a " + exitedUnit + "Type=oneshot ConsistsOf=b"
	judgeRows(t, []row{
		{`service = "a"`, systemd("a ActiveState=failed SubState=failed"), "fail: it is failed (failed); expected it to be running"},
		{`service = "a"; absent = true`, systemd("a ActiveState=activating SubState=auto-restart"), "fail: it is activating"},
		{`service = "a"; absent = true`, systemd("b " + deadUnit), "fail: could not look"},
		{`service = "a"`, systemd("a " + runningUnit + tenSecondsOld + "NRestarts=1"), "pass"},
		{`service = "a"`, systemd("a " + runningUnit + tenSecondsOld + "NRestarts=2"), "fail: it is in a restart loop (2 restarts, the last 10s ago)"},
		{`service = "a"`, systemd("a " + runningUnit + old + "NRestarts=900"), "pass"},
		{`service = "a"; min_age = "1m"`, systemd("a " + runningUnit + tenSecondsOld), "fail: it has run for 10s"},
		{`service = "a"; min_age = "1m"`, systemd("a " + runningUnit), "fail: could not look at its age"},
		{`service = "a"`, systemd(umbrella, "b "+runningUnit), "pass"},
		{`service = "a"`, systemd(umbrella, "b "+deadUnit), "fail: its part b is inactive"},
		{`service = "a"; oneshot = true`, systemd(umbrella), "fail: its part b is unknown"},
		{`service = "a"; oneshot = true`, systemd("a " + deadUnit + "Type=oneshot Result=success ExecMainCode=0"), "fail: it is inactive"},
	})
}

func TestWhetherTheNextBootStartsAService(t *testing.T) {
	const on, off = `service = "a"; enabled = true`, `service = "a"; enabled = false`
	unlinked := systemd("a " + runningUnit + "WantedBy=multi-user.target")
	judgeRows(t, []row{
		{on, systemd("a " + runningUnit + atBootUnit), "pass"},
		{on, systemd("a " + runningUnit + strings.Replace(atBootUnit, "/etc", "/run", 1)), "fail: at boot"},
		{on, unlinked, "fail: at boot"}, {off, unlinked, "fail: at boot"},
		{off, systemd("a "+runningUnit+"WantedBy=b", "b "+runningUnit+"WantedBy=a"), "pass"},
		{off, systemd("a " + runningUnit + "WantedBy=undescribed"), "fail: at boot"},
		{off, systemd("a " + runningUnit + "Type=dbus UnitFileState=static"), "fail: at boot it is static, and may be started on demand"},
	})
}

func TestTheReleasedProbePassesOnlyAServiceThatCannotStart(t *testing.T) {
	for _, test := range []struct {
		keys, state string
		passes      bool
	}{
		{`enabled = true`, "loaded,active,running,enabled", false},
		{`absent = true; enabled = false`, "not-found,inactive,dead,", true},
		{`absent = true; enabled = false`, "masked,inactive,dead,masked", true},
		{`enabled = true`, "loaded,active,exited,enabled", false},
		{`absent = true`, "masked,active,running,masked", false},
		{`absent = true; enabled = true`, "not-found,inactive,dead,", false},
		{`absent = true`, "loaded,inactive,dead,disabled", false},
	} {
		e := Evidence{Released: true, Lines: map[string][]string{"1": {"1 " + test.state, "end"}}}
		got := Judge([]Check{one(t, `service = "a"; `+test.keys)}, e)[0]
		if (got.Status == report.Pass) != test.passes {
			t.Errorf("%s, %s: %s: %s", test.keys, test.state, got.Status, got.Summary)
		}
	}
}

func TestAFailedServiceShowsOnlyAStatusThatSaysSomething(t *testing.T) {
	for properties, want := range map[string]string{
		"Result=exit-code ExecMainCode=1 ExecMainStatus=3":  "a: exit status 3, result exit-code",
		"Result=signal ExecMainCode=2 ExecMainStatus=9":     "a: killed by signal 9, result signal",
		"Result=success ExecMainCode=1 ExecMainStatus=0":    "a: exit status 0",
		"Result=exit-code ExecMainCode=1 ExecMainStatus=0":  "a: result exit-code",
		"Result=exit-code ExecMainCode=2 ExecMainStatus=15": "a: result exit-code",
	} {
		got := outcomeOf(one(t, `service = "a"`), systemd("a "+deadUnit+properties)).Details
		if !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q, want %q", properties, got, want)
		}
	}
}

func TestAFailedServiceOffersItsListedLog(t *testing.T) {
	down := systemd("a Id=a.service " + deadUnit)
	umbrella := systemd("a "+exitedUnit+"Type=oneshot ConsistsOf=b.service", "b.service "+deadUnit)
	for _, test := range []struct {
		said   said
		logs   string
		offers bool
	}{{down, "a", true}, {down, "x a.service", true}, {down, "b /a", false}, {umbrella, "b", true}, {umbrella, "a", false}} {
		test.said["logs"] = test.logs
		or := outcomeOf(one(t, `service = "a"`), test.said).Or
		if offers := or != nil && strings.HasPrefix(or.Command, "spark-remote probe run logs"); offers != test.offers {
			t.Errorf("with the logs %s, the alternative is %v", test.logs, or)
		}
	}
}

func TestLingerIsTurnedOnByAnAdministrator(t *testing.T) {
	answers := said{"user_services": "account shop\n" + systemd("a " + runningUnit)["services"]}
	next := outcomeOf(one(t, `service = "a"; scope = "user"`), answers).Next
	if next == nil || next.Command != "sudo loginctl enable-linger shop" {
		t.Error(next)
	}
}
