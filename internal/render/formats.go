package render

import "github.com/spark-remote/spark-remote/report"

// A Format is a way to write a report to a file.
type Format struct {
	// Name is also the flag that names the file.
	Name  string
	Title string
	Draw  func(report.Report) []byte
}

// Formats lists every format. A new one needs only its line here.
func Formats() []Format {
	return []Format{
		{Name: "junit", Title: "JUnit XML", Draw: JUnit},
	}
}
