// Package render draws a report as text, or in one of the file formats. It adds no facts of its
// own, and takes its input to be sanitised by the engine.
package render

import (
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

// A Printer writes text for people.
type Printer struct {
	Out    io.Writer
	Colour bool
	// Brief names only the first few of the targets that failed alike.
	Brief bool
}

// Colours, as SGR parameters.
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "32"
	yellow = "33"
)

func (p Printer) paint(colour, text string) string {
	if !p.Colour {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// Line prints one line, less trailing spaces.
func (p Printer) Line(format string, args ...any) {
	fmt.Fprintln(p.Out, strings.TrimRight(fmt.Sprintf(format, args...), " "))
}

// Heading is the first line of a command that reaches a target.
func (p Printer) Heading(mode report.Mode, rest string) {
	colour := faint
	if mode == report.Mutating {
		colour = yellow
	}
	p.Line("%s  %s", p.paint(colour, string(mode)), rest)
}

// Error prints a failure that belongs to no target.
func (p Printer) Error(err *report.Error) {
	p.Line("%s %s", p.paint(red, "spark-remote:"), err.Message)
	p.evidence(err, "the target")
}

func (p Printer) evidence(err *report.Error, target string) {
	for _, detail := range err.Details {
		p.Line("  %s", detail)
	}
	if err.Hop != "" {
		target = err.Hop
	}
	p.Next(err.Next, target)
}

// Next prints a next command, and says so if it is to be run on the target.
func (p Printer) Next(next report.Next, target string) {
	if next.On == report.Target {
		p.Line("%s %s", p.paint(bold, "next, on "+target+":"), next.Command)
	} else {
		p.Line("%s %s", p.paint(bold, "next:"), next.Command)
	}
}

// Address says where a target is: "deploy@web.example.com via bastion", or its backend.
func Address(result report.Result) string {
	identity := result.Identity
	if identity == nil || identity.Host == "" {
		return result.Backend
	}
	address := identity.Host
	if identity.Port != 22 {
		address = net.JoinHostPort(address, strconv.Itoa(identity.Port))
	}
	if address = identity.User + "@" + address; len(identity.Via) > 0 {
		address += " via " + strings.Join(identity.Via, ", ")
	}
	return address
}

func ago(moment time.Time) string {
	age := time.Since(moment)
	switch {
	case age < 0:
		return "in the future"
	case age > 48*time.Hour:
		return excerpt.Count(int(age.Hours()/24), "day") + " ago"
	case age > time.Hour:
		age = age.Round(time.Minute)
	}
	return units.Duration(age.Round(time.Second)).String() + " ago"
}

func seconds(elapsed time.Duration) string { return fmt.Sprintf("%.1fs", elapsed.Seconds()) }
