//go:build linux

package page

import (
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// A fleet is targets on one real server. Each has a check "healthz", which passes while a file of its own exists.
type fleet struct {
	rig.World
	server  *sshtest.Server
	account string
	healthy map[string]string
}

func newFleet(t *testing.T) fleet {
	w := rig.NewWorld(t)
	return fleet{w, w.Lab.OpenSSH(sshtest.Options{}), w.Lab.Add(sshtest.Account{}), map[string]string{}}
}

func (f fleet) add(name string, settings ...string) {
	// These checks would tell of the machine that runs the tests.
	const ignored = "expect.ignore=listeners,drift,leftovers,load,memory,disk,filesystems,clock,units"
	f.Register(name, f.account, f.server.Port, f.server.Keys[0], append(settings, ignored)...)
	f.healthy[name] = f.LabFile("")
	f.declare(name, rig.Check("file", f.healthy[name], "name", "healthz"))
}

func (f fleet) declare(name, text string) { f.Lab.Append(f.Home+"/targets/"+name+".toml", text) }
func (f fleet) breakService(name string)  { os.Remove(f.healthy[name]) }
func (f fleet) mendService(name string)   { f.Lab.Append(f.healthy[name], "") }

func (f fleet) open(t *testing.T, flags ...string) (rig.Watcher, tab) {
	b := newTab(t)
	watch := f.Watch(t, append(flags, "--all", "--timeout", "2m")...)
	testenv.Eventually(t, "the watch listens", func() bool {
		status, _ := rig.Ask("GET", watch.Port, "/metrics", "")
		return status == 200
	})
	b.do(chromedp.Navigate(fmt.Sprintf("http://127.0.0.1:%d/", watch.Port)))
	return watch, b
}

func TestThePageTellsOfLostContactAndRecovers(t *testing.T) {
	f := newFleet(t)
	f.add("web")
	watch, b := f.open(t)
	const colour = `getComputedStyle(document.querySelector(".verdict")).color`
	var green string
	isLive := func() {
		t.Helper()
		b.shows(".verdict", "ready")
		b.until(`document.querySelector("#lost").hidden && document.title.startsWith("READY")`)
	}
	isLost := func() {
		t.Helper()
		b.reads("#lost", `No contact with the watch.* \d+s ago`)
		b.until(`document.title.startsWith("NO CONTACT") && %s != %q`, colour, green)
		age := b.texts(".age")[0]
		b.until(`document.querySelector(".age").innerText != %q`, age)
	}
	isLive()
	green = eval[string](b, colour)

	watch.Process.Signal(syscall.SIGSTOP)
	isLost()
	watch.Process.Signal(syscall.SIGCONT)
	isLive()

	watch.Stop()
	isLost()
	watch.Running = f.Start("watch", "--all", "--every", "1s", "--listen", fmt.Sprint(watch.Port))
	isLive()
	watch.Stop()
}

func TestAChangeShowsWhileTheReaderTypesAndKeepsTheirPlace(t *testing.T) {
	f := newFleet(t)
	f.add("app")
	f.add("web")
	watch, b := f.open(t)
	defer watch.Stop()
	b.shows(".verdict", "ready", "ready")

	f.breakService("web")
	testenv.Eventually(t, "the failure shows", func() bool {
		b.do(chromedp.MouseClickXY(5, 5), chromedp.KeyEvent("x"))
		return slices.Equal(b.texts(".fail .hosts a"), []string{"web"})
	})
	b.reads(".fail .cause header", `healthz.*1 target.*began \d+s ago`)
	f.mendService("web")
	b.shows(".cause")

	const row = "#target-web summary"
	b.press(row)
	b.reads("#target-web .timeline", "healthz fail → pass.*healthz pass → fail")
	b.reads("#target-web [data-key=built-in]", "privilege")
	before := b.top(row)
	f.breakService("app")
	b.shows(".fail .hosts a", "app")
	if after := b.top(row); math.Abs(after-before) > 1 {
		t.Errorf("the open target moved from %v to %v", before, after)
	}
	b.reads("#target-web .timeline", "healthz fail → pass")
	b.until(`document.activeElement.matches(%q)`, row)
}

func TestATargetIsCheckingUntilItsFirstRoundEnds(t *testing.T) {
	f := newFleet(t)
	f.add("web")
	silent := sshtest.Listen(t, func(c net.Conn) { io.Copy(io.Discard, c) })
	f.Register("slow", f.account, silent, f.server.Keys[0], "connect_timeout=2m", "tags=prod")
	watch, b := f.open(t)
	defer watch.Stop()
	b.shows(".verdict", "checking", "ready")
	b.shows("h1", "CHECKING: 1 of 2 targets")
	b.shows(".cause")
	f.breakService("web")
	b.shows("h1", "NOT READY: 1 of 2 targets, and 1 being checked")
	b.choose("tag", "prod")
	b.shows(".name b", "slow")
}

func TestACommandOnThePageNamesTheWatchsHome(t *testing.T) {
	f := newFleet(t)
	f.Register("web", f.account, f.server.Port, f.Lab.NewKey("ed25519", ""))
	watch, b := f.open(t, "--home", f.Home)
	defer watch.Stop()
	b.reads(".cause", "host_key_changed.*spark-remote --home ~/home ")
}

func TestFiltersAreExactAndAgreeWithStatus(t *testing.T) {
	f := newFleet(t)
	f.add("web-1", "tags=prod")
	f.add("web-10", "tags=nonprod")
	f.add("mended", "tags=prod")
	f.add("warned", "tags=prod")
	f.declare("warned", rig.Check("file", "/no/such", "name", "healthz-2", "level", "warn"))
	f.breakService("mended")
	f.Run("doctor", "--all").Exits(1)
	f.mendService("mended")
	f.breakService("web-1")
	f.breakService("web-10")
	f.Run("doctor", "--all").Exits(1)
	results := f.Run("status", "--json", "--report", "html=page.html").Report().Results
	b := newTab(t)
	b.do(chromedp.Navigate("file://" + f.UserHome + "/page.html"))

	has := func(status report.Status) func(report.Result) bool {
		return func(r report.Result) bool { return r.Status == status }
	}
	for _, test := range []struct {
		filter, value string
		count         int
		fits          func(report.Result) bool
	}{
		{"verdict", "fail", 2, has(report.Fail)},
		{"verdict", "warn", 1, has(report.Warn)},
		{"verdict", "pass", 1, has(report.Pass)},
		{"tag", "prod", 3, func(r report.Result) bool { return slices.Contains(r.Tags, "prod") }},
		{"target", "web-1", 1, func(r report.Result) bool { return r.Target == "web-1" }},
		{"check", "fail:healthz", 2, func(r report.Result) bool {
			return slices.ContainsFunc(r.Checks, func(c report.Check) bool { return c.ID == "healthz" && c.Status == report.Fail })
		}},
	} {
		var want []string
		for _, result := range results {
			if test.fits(result) {
				want = append(want, result.Target)
			}
		}
		b.choose(test.filter, test.value)
		b.shows(".name b", want...)
		b.shows("#shown", fmt.Sprintf("%d of 4 shown", test.count))
		b.press("#clear")
	}
	b.shows("form label", "4 in all", "2 not ready", "1 with warnings", "1 ready")

	// Filters combine, narrow the causes too, and outlive a reload.
	b.choose("tag", "nonprod")
	b.choose("verdict", "fail")
	b.do(chromedp.Reload())
	b.shows(".name b", "web-10")
	b.shows(".member b", "web-10")
	b.shows(".count", "1 of 2 targets")
}

func TestAWaiverIsShownWithItsReasonAndEnd(t *testing.T) {
	f := newFleet(t)
	f.add("web")
	f.breakService("web")
	f.declare("web", "[[waive]]\ncheck = 'healthz'\nuntil = 2999-03-01\nreason = 'OPS-12'\n")
	f.Run("doctor", "web", "--report", "html=page.html").Exits(0)
	b := newTab(t)
	b.do(chromedp.Navigate("file://" + f.UserHome + "/page.html"))
	b.reads(".waived .cause", "healthz.*web.*2999-03-01.*OPS-12")
	b.shows(".badges .mark", "healthz waived")
}

func TestAHostsTextStaysTextThroughAnUpdate(t *testing.T) {
	const odd = `"></li><img src=x onerror=alert(1)></script>`
	f := newFleet(t)
	f.add("web")
	watch, b := f.open(t)
	defer watch.Stop()
	b.shows(".verdict", "ready")
	f.declare("web", rig.Check("file", "/no/"+strings.ReplaceAll(odd, "</", "<"), "name", odd))
	b.shows(".cause h3", odd)
	b.press(".hosts a")
	b.reads("#target-web .timeline", "<img src=x")
	b.choose("check", "fail:"+odd)
	b.shows(".name b", "web")
	if count := eval[int](b, `document.querySelectorAll("img, main script").length`); count != 0 {
		t.Errorf("the text made %d elements", count)
	}
	// Were markup to get through, the policy would not let it run.
	if eval[bool](b, `(s => { s.text = "window.ran = true"; document.body.append(s); return !!window.ran })(document.createElement("script"))`) {
		t.Error("a script that is not ours ran")
	}
}
