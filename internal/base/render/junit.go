package render

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/report"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

type junitSuite struct {
	junitCounts
	Time  string      `xml:"time,attr"`
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// JUnit makes a suite of each target and a case of each check. What stopped a
// target short of its checks, or the whole command, is a case with an error.
func JUnit(r report.Report) []byte {
	document := junitSuites{junitCounts: junitCounts{Name: "spark-remote " + r.Command}}
	results := r.Results
	if r.Error != nil {
		results = []report.Result{{Target: "spark-remote", Error: r.Error}}
	}
	for _, result := range results {
		suite := junitSuiteOf(r.Command, result)
		document.Tests, document.Failures = document.Tests+suite.Tests, document.Failures+suite.Failures
		document.Errors, document.Skipped = document.Errors+suite.Errors, document.Skipped+suite.Skipped
		document.Suites = append(document.Suites, suite)
	}
	encoded, _ := xml.MarshalIndent(document, "", "  ") // these types always encode
	return fmt.Appendf(nil, "%s%s\n", xml.Header, encoded)
}

func junitSuiteOf(command string, result report.Result) junitSuite {
	seconds := fmt.Sprintf("%.3f", float64(result.DurationMS)/1000)
	suite := junitSuite{junitCounts: junitCounts{Name: result.Target}, Time: seconds}
	for _, check := range result.Checks {
		test := junitCase{Name: check.ID, Class: result.Target}
		lines := slices.Clone(check.Details)
		if check.Next != nil {
			lines = append(lines, step(*check.Next, result.Target))
		}
		advice := strings.Join(lines, "\n")
		switch {
		case fails(result, check):
			test.Failure = &junitProblem{check.Summary, string(report.CheckFailed), advice}
			suite.Failures++
		case check.Status == report.Skip:
			test.Skipped = &junitProblem{Message: check.Summary, Text: advice}
			suite.Skipped++
		default:
			test.Output = strings.TrimSpace(string(check.Status) + ": " + check.Summary + "\n" + advice)
		}
		suite.Cases = append(suite.Cases, test)
	}
	if err := result.Error; err != nil && err.Code != report.CheckFailed {
		text := strings.Join(append(slices.Clone(err.Details), step(err.Next, cmp.Or(err.Hop, result.Target))), "\n")
		problem := &junitProblem{err.Message, string(err.Code), text}
		suite.Cases = append(suite.Cases, junitCase{Name: command, Class: result.Target, Error: problem})
		suite.Errors++
	} else if len(suite.Cases) == 0 {
		suite.Cases = []junitCase{{Name: command, Class: result.Target}}
	}
	suite.Tests = len(suite.Cases)
	return suite
}

// fails also holds for a warning that --strict has made the result fail on.
func fails(result report.Result, check report.Check) bool {
	if check.Status != report.Warn {
		return check.Status == report.Fail
	}
	checksFailed := result.Error != nil && result.Error.Code == report.CheckFailed
	isFailure := func(other report.Check) bool { return other.Status == report.Fail }
	return checksFailed && !slices.ContainsFunc(result.Checks, isFailure)
}
