package render

import (
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/report"
)

func stoppedAt(target, hop string, code report.Code) report.Result {
	return report.Result{Target: target, Status: report.Fail, Error: &report.Error{Code: code, Hop: hop}}
}

// causeHeaders gives the words of each cause's heading, by its key.
func causeHeaders(history map[string][]report.Transition, results ...report.Result) map[string]string {
	page := HTML(View{
		Report:  report.Report{Results: results},
		History: func(target string) []report.Transition { return history[target] },
	})
	header := regexp.MustCompile(`(?s)<article class="cause" data-key="fail:(.*?)">.*?</h3>(.*?)<button`)
	markup := regexp.MustCompile(`<time.*?</time>|<.*?>`)
	headers := map[string]string{}
	for _, match := range header.FindAllStringSubmatch(string(page), -1) {
		headers[match[1]] = strings.Join(strings.Fields(markup.ReplaceAllString(match[2], "")), " ")
	}
	return headers
}

func TestADeadJumpHostIsOneCauseWithTheTargetsBehindIt(t *testing.T) {
	got := causeHeaders(nil,
		stoppedAt("bastion", "", report.ConnectionRefused),
		stoppedAt("db", "", report.ConnectionRefused),
		stoppedAt("gate", "", report.AuthRejected),
		stoppedAt("mail", "gate", report.ConnectTimeout),
		stoppedAt("web", "bastion", report.ConnectionRefused),
	)
	want := map[string]string{
		"connection_refused at bastion": "2 targets bastion web",
		"connection_refused":            "1 target db",
		"auth_rejected":                 "1 target gate",
		"connect_timeout at gate":       "1 target mail",
	}
	if !maps.Equal(got, want) {
		t.Errorf("the causes are %q", got)
	}
}

func TestACauseIsNeverShownAsNewerThanItMayBe(t *testing.T) {
	history := map[string][]report.Transition{
		"web": {{Time: time.Now(), Check: "doctor", Summary: "connection_refused: nothing listens"}},
	}
	web, db := stoppedAt("web", "", report.ConnectionRefused), stoppedAt("db", "", report.ConnectionRefused)
	if got := causeHeaders(history, web)["connection_refused"]; got != "1 target began web" {
		t.Errorf("with a known start: %q", got)
	}
	if got := causeHeaders(history, db, web)["connection_refused"]; got != "2 targets began , or earlier db web" {
		t.Errorf("with a target that has always failed: %q", got)
	}
}
