package render

import (
	"time"

	"github.com/spark-remote/spark-remote/report"
)

// A View is what a report file or the page of watch shows.
type View struct {
	report.Report
	Time time.Time
	// History returns the changes of a target, oldest first.
	History func(target string) []report.Transition
	// Live is nil for a report file.
	Live *Live
}

// A Format is a way to write a report to a file.
type Format struct {
	Name string
	Draw func(View) []byte
	// Appends is for a file that other programs write to as well.
	Appends bool
	// WithoutPasses, if not nil, makes what stands in the file while a command runs. The default is a failure.
	WithoutPasses func(earlier []byte) []byte
}

// Formats lists every format. A new one needs only its line here.
func Formats() []Format {
	return []Format{
		{Name: "junit", Draw: func(v View) []byte { return JUnit(v.Report) }},
		{Name: "html", Draw: HTML},
		{Name: "markdown", Draw: Markdown, Appends: true},
		{Name: "prometheus", Draw: Prometheus, WithoutPasses: withoutPassingSamples},
	}
}
