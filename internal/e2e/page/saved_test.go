//go:build linux

package page

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/report"
)

const spacedCommand = "ls -ld '/srv/two  spaces'"

// example is a made-up status of that time. Of each twelve targets, five have one of four failures.
func example(size int, at time.Time) render.View {
	var results []report.Result
	history := map[string][]report.Transition{}
	for i := range size {
		name := fmt.Sprintf("%s-%d", []string{"api", "db", "web"}[3*i/size], i+1)
		r := report.Result{
			Target: name, Tags: []string{[]string{"prod", "prod", "staging"}[i%3]},
			Identity:     &report.Identity{Host: name + ".example.com", Port: 22, User: "deploy"},
			LatestDoctor: &report.LatestDoctor{Time: at.Add(-time.Duration(i*7%50) * time.Second)},
			Checks: []report.Check{
				{ID: "healthz", Status: report.Pass, Declared: true, Summary: "http://127.0.0.1:8080/healthz answers 200"},
				{ID: "backup", Status: report.Pass, Declared: true, Summary: "/srv/backup/latest is 3h old"},
				{ID: "disk", Status: report.Pass, Summary: "41 GiB free", Measures: []report.Measure{{Name: "disk_free_bytes", Value: 41 << 30}}},
				{ID: "privilege", Status: report.Pass, Summary: "uid 1000, and no way to root was seen"},
			},
		}
		fail := func(check int, summary, command string) {
			c := &r.Checks[check]
			c.Status, c.Summary, c.Next, c.Measures = report.Fail, summary, &report.Next{Command: command, On: report.Target}, nil
			began := at.Add(-time.Duration(14+check*95) * time.Minute)
			history[name] = []report.Transition{{Time: began, Check: c.ID, From: "pass", To: "fail", Summary: summary}}
		}
		switch i % 12 {
		case 1:
			r.Checks[1].Status, r.Checks[1].Summary = report.Skip, "waived through 2999-03-01 (OPS-12); /srv/backup/latest is 4 days old"
		case 4:
			fail(2, "212 MiB free, below the 1 GiB that is expected", "du -xh --max-depth=2 /srv")
		case 8, 9:
			fail(0, "http://127.0.0.1:8080/healthz answers 503, not 200", "systemctl status shop")
		case 10:
			fail(1, "'/srv/two  spaces' is missing", spacedCommand)
		case 11:
			r.Checks = nil
			r.Error = &report.Error{
				Code: report.ConnectTimeout, Hop: "bastion", Message: "bastion.example.com:22 did not answer in 10s",
				Next: report.Next{Command: "spark-remote doctor bastion -v", On: report.Client},
			}
		}
		outcome.SetStatus(&r, outcome.CheckFailure(r, report.Fail))
		results = append(results, r)
	}
	return render.View{
		Report: outcome.Report("status", report.ReadOnly, results...), Time: at,
		History: func(target string) []report.Transition { return history[target] },
	}
}

func (b tab) openSaved(view render.View) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "page.html")
	if err := os.WriteFile(path, render.HTML(view), 0o644); err != nil {
		b.t.Fatal(err)
	}
	b.do(chromedp.Navigate("file://" + path))
}

func TestASavedReportGivesItsTrueAge(t *testing.T) {
	b := newTab(t)
	b.openSaved(example(2, time.Now().Add(-73*time.Hour)))
	b.shows(".age", "3d ago", "3d ago")
	b.reads("#drawn", "saved report.*3d ago")
}

func TestThePageIsReadableWithoutItsScript(t *testing.T) {
	b := newTab(t)
	call(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	at := time.Now()
	b.openSaved(example(12, at))
	b.shows("h1", "NOT READY: 5 of 12 targets")
	b.shows("form, button")
	b.reads(".cause", "healthz.*web-9.*web-10.*answers 503.*systemctl status shop")
	b.reads(".age", at.Format("2006-01-02 15:04:05"))
	b.press("#target-api-1 summary")
	b.reads("#target-api-1 .inside", "deploy@api-1.example.com.*healthz.*disk free 41 GiB")
}

func TestThePageIsReadableAtEveryWidth(t *testing.T) {
	b := newTab(t)
	view := example(12, time.Now())
	view.Results[11].Error.Hop = "" // Its label would be three words, which may wrap.
	view.Results[0].Target = "payments-gateway-eu-west-1"
	b.openSaved(view)
	b.press("#target-web-9 summary")
	for _, width := range []int64{320, 390, 577, 769, 844, 961, 1920} {
		b.do(chromedp.EmulateViewport(width, 390))
		b.until(`innerWidth == %d`, width)
		if eval[bool](b, `document.documentElement.scrollWidth > innerWidth`) {
			t.Errorf("at %d pixels the page scrolls sideways", width)
		}
		broken := eval[[]string](b, `[...document.querySelectorAll(".name b, .verdict, .age, .badges .mark, .hosts a")]
			.filter(e => e.offsetHeight > 1.9 * parseFloat(getComputedStyle(e).lineHeight)).map(e => e.innerText)`)
		if len(broken) > 0 {
			t.Errorf("at %d pixels these take more than a line: %v", width, broken)
		}
	}
}

func TestTheKeyboardAloneCopiesACommand(t *testing.T) {
	b := newTab(t)
	for _, name := range []string{"clipboard-read", "clipboard-write"} {
		permit := browser.SetPermissionParams{Permission: &browser.PermissionDescriptor{Name: name}, Setting: "granted"}
		if _, err := chromedp.CallBrowser(b.ctx, browser.SetPermission, permit); err != nil {
			t.Fatal(err)
		}
	}
	b.openSaved(example(12, time.Now()))
	for presses := 0; !eval[bool](b, `document.activeElement.matches("[data-key='fail:backup'] .copy")`); presses++ {
		if presses == 30 {
			t.Fatal("Tab does not reach the button")
		}
		b.do(chromedp.KeyEvent("\t"))
	}
	b.enter()
	b.shows("#toast", "Copied")
	if copied := eval[string](b, `navigator.clipboard.readText()`); copied != spacedCommand {
		t.Errorf("the clipboard holds %q", copied)
	}

	// Over plain HTTP from another machine, the browser offers no clipboard.
	eval[bool](b, `delete Navigator.prototype.clipboard`)
	b.enter()
	b.until(`getSelection().toString() == %q`, spacedCommand)
}

func TestTheCausesOfAThousandTargetsFitOneScreen(t *testing.T) {
	b := newTab(t)
	b.do(chromedp.EmulateViewport(1200, 800))
	b.openSaved(example(1000, time.Now()))
	b.shows(".fail .cause h3", "healthz", "backup", "connect_timeout at bastion", "disk")
	b.shows(".fail .count", "166 targets", "83 targets", "83 targets", "83 targets")
	if bottom := eval[float64](b, `document.querySelector(".causes.fail").getBoundingClientRect().bottom`); bottom > 800 {
		t.Errorf("the causes end at %v pixels", bottom)
	}
	b.press("[data-key='fail:disk'] .each")
	if hosts, rows := b.texts(".hosts a"), b.texts(".name b"); len(hosts) != 83 || !slices.Equal(hosts, rows) {
		t.Errorf("the cause has the targets %v, and the list has %v", hosts, rows)
	}
}

// With UPDATE=1 this also takes the manual's picture, which "pngquant --nofs 64" then makes small.
func TestThePageFollowsTheColourScheme(t *testing.T) {
	b := newTab(t)
	b.do(chromedp.EmulateViewport(1060, 1214))
	b.openSaved(example(10, time.Now()))
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"dark", "light"} {
		call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		backgrounds[eval[string](b, `getComputedStyle(document.body).backgroundColor`)] = true
	}
	if len(backgrounds) != 2 {
		t.Errorf("the backgrounds are %v", backgrounds)
	}
	if os.Getenv("UPDATE") == "" {
		return
	}
	eval[bool](b, `document.querySelector("#target-web-9").open = true`)
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile("../../../docs/monitoring/page.png", picture, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}
