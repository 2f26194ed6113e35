//go:build linux

package page

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// A tab is the one tab of a browser of its own.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// newTab starts a browser in which no name resolves, and no address but 127.0.0.1.
func newTab(t *testing.T) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Need(t, "chromium-headless-shell", "chromium-headless-shell")),
		chromedp.NoSandbox, chromedp.DisableGPU, chromedp.WindowSize(1200, 800), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := tab{t, ctx}
	b.do(chromedp.Navigate("about:blank"))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func call[P, R any](b tab, command cdp.Command[P, R], params P) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, command, params); err != nil {
		b.t.Fatal(err)
	}
}

func eval[T any](b tab, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%s: %v", fmt.Sprintf(format, args...), err)
	}
	return value
}

// texts gives the text of each match that a reader can see.
func (b tab) texts(selector string) []string {
	b.t.Helper()
	return eval[[]string](b, `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText.trim())`, selector)
}

// shows waits until the visible matches have just these texts.
func (b tab) shows(selector string, want ...string) {
	b.t.Helper()
	var got []string
	defer func() {
		if !slices.Equal(got, want) {
			b.t.Logf("it shows %q", got)
		}
	}()
	testenv.Eventually(b.t, fmt.Sprintf("%s shows %q", selector, want), func() bool {
		time.Sleep(50 * time.Millisecond)
		got = b.texts(selector)
		return slices.Equal(got, want)
	})
}

func (b tab) until(format string, args ...any) {
	b.t.Helper()
	testenv.Eventually(b.t, fmt.Sprintf(format, args...), func() bool {
		time.Sleep(50 * time.Millisecond)
		return eval[bool](b, format, args...)
	})
}

// reads waits until the first match can be seen, and its text fits a regular expression.
func (b tab) reads(selector, pattern string) {
	b.t.Helper()
	b.until(`(e => !!e?.checkVisibility() && RegExp(%q, "s").test(e.innerText))(document.querySelector(%q))`, pattern, selector)
}

func (b tab) press(selector string) {
	b.t.Helper()
	eval[bool](b, `(document.querySelector(%q).focus(), true)`, selector)
	b.enter()
}

// enter sends the key and its text as one event, as a keyboard does. chromedp.KeyEvent sends
// the text apart, to whatever has the focus by then.
func (b tab) enter() {
	b.t.Helper()
	key := input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Code: "Enter", WindowsVirtualKeyCode: 13, Text: "\r"}
	call(b, input.DispatchKeyEvent, key)
	key.Type, key.Text = "keyUp", ""
	call(b, input.DispatchKeyEvent, key)
}

// choose picks the value of a filter.
func (b tab) choose(filter, value string) {
	b.t.Helper()
	option := fmt.Sprintf("input[name=%[1]s][value='%[2]s'], [name=%[1]s] option[value='%[2]s']", filter, value)
	eval[bool](b, `(e => {
		if (e.localName == "input") e.click();
		else { e.selected = true; e.closest("select").dispatchEvent(new Event("change", {bubbles: true})); }
		return true;
	})(document.querySelector(%q))`, option)
}

func (b tab) top(selector string) float64 {
	b.t.Helper()
	return eval[float64](b, `document.querySelector(%q).getBoundingClientRect().top`, selector)
}
