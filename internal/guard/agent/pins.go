package agent

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/secretname"
	"github.com/spark-remote/spark-remote/internal/base/visible"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

// A pin holds the digests of a server that a person has reviewed.
type pin struct {
	Name     string `json:"name"`
	File     string `json:"file,omitempty"` // of a project
	Settings string `json:"settings"`
	Offer    string `json:"offer,omitempty"` // empty for a server that is reached over HTTP
}

func pinOf(pins []pin, name string) pin {
	if at := slices.IndexFunc(pins, func(p pin) bool { return p.Name == name }); at >= 0 {
		return pins[at]
	}
	return pin{}
}

func (s Server) checkID() string { return "mcp:" + visible.Line(s.Name) }

// checkPins starts only a server whose settings are those that were pinned.
func (a Agent) checkPins(ctx context.Context, servers []Server, pins []pin) []report.Check {
	if len(servers) == 0 {
		return []report.Check{fault.Passed("servers", "there is no other MCP server")}
	}
	review := fault.Ours("agent pin %s", a.Name)
	var checks []report.Check
	for _, s := range servers {
		id, pinned := s.checkID(), pinOf(pins, s.Name)
		check := fault.Passed(id, "its command and its tools are as they were pinned")
		switch {
		case pinned.Settings == "":
			check = fault.Failed(id, review, "this server is not pinned, so it was not started")
		case pinned.Settings != s.digest:
			check = fault.Failed(id, review, "its command or its settings have changed, so it was not started")
		case len(s.argv) == 0:
			check = fault.Warned(id, review,
				"its address is as it was pinned; the tools of a server over HTTP are not checked")
		default:
			if offered, err := s.ask(ctx); err != nil {
				check = fault.Failed(id, review, "its tools could not be read: %v", err)
			} else if state.Digest(offered) != pinned.Offer {
				check = fault.Failed(id, review, "its tools or their descriptions have changed")
			}
		}
		checks = append(checks, check)
	}
	return checks
}

// A Confirm shows a person some lines and a question, and reports whether they agree.
type Confirm func(lines []string, question string) (bool, error)

// Pin lets a person review each other server. It starts none that is new or changed before they agree.
func (a Agent) Pin(ctx context.Context, home state.Home, program string, confirm Confirm) ([]report.Check, error) {
	r, err := a.record(home).Read()
	if err != nil {
		return nil, err
	}
	servers, err := a.otherServers(program, r.Program)
	if err != nil || len(servers) == 0 {
		return a.checkPins(ctx, nil, nil), err
	}
	var checks []report.Check
	// The pins of other projects stay.
	pins := slices.DeleteFunc(slices.Clone(r.Pins), func(p pin) bool {
		return p.File == "" || slices.ContainsFunc(servers, func(s Server) bool { return s.file == p.File })
	})
	for _, s := range servers {
		pinned := pinOf(r.Pins, s.Name)
		reviewed, whyNot, err := s.review(ctx, pinned, confirm)
		if err != nil {
			return nil, err
		}
		check := fault.Passed(s.checkID(), "pinned")
		if whyNot != "" {
			check = fault.Failed(s.checkID(), fault.Ours("agent pin %s", a.Name), "not pinned: %s", whyNot)
			reviewed = pinned
		}
		checks = append(checks, check)
		if reviewed.Settings != "" {
			pins = append(pins, reviewed)
		}
	}
	return checks, state.Update(a.record(home), func(r *record) error {
		r.Pins = pins
		return nil
	})
}

func (s Server) review(ctx context.Context, pinned pin, confirm Confirm) (reviewed pin, whyNot string, err error) {
	reviewed = pin{Name: s.Name, File: s.file, Settings: s.digest}
	if pinned.Settings != s.digest {
		question := "Type yes to start it and read its tools: "
		if len(s.argv) == 0 {
			question = "Its tools can't be read from here. Type yes to pin its address: "
		}
		if agreed, err := confirm(s.describe(), question); err != nil || !agreed {
			return pin{}, "you declined", err
		}
	}
	if len(s.argv) == 0 {
		return reviewed, "", nil
	}
	offered, err := s.ask(ctx)
	if err != nil {
		return pin{}, "its tools could not be read: " + err.Error(), nil
	}
	reviewed.Offer = state.Digest(offered)
	if reviewed == pinned {
		return reviewed, "", nil
	}
	if agreed, err := confirm(offered.describe(s.Name), "Type yes to pin these: "); err != nil || !agreed {
		return pin{}, "you declined", err
	}
	return reviewed, "", nil
}

// describe spells hidden characters out before it redacts, since redacting would remove them.
func (s Server) describe() []string {
	lines := []string{"The MCP server " + s.Name}
	if len(s.argv) > 0 {
		var words []string
		for _, word := range s.argv {
			words = append(words, fault.Quote(word))
		}
		lines = append(lines, "  command  "+strings.Join(words, " "))
	}
	if s.address != "" {
		lines = append(lines, "  address  "+s.address)
	}
	if s.dir != "" {
		lines = append(lines, "  folder   "+s.dir)
	}
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		value := s.env[name]
		if secretname.Matches(name) {
			value = "[REDACTED]"
		}
		lines = append(lines, "  variable "+name+"="+value)
	}
	for i, line := range lines {
		lines[i] = redact.String(visible.Line(line))
	}
	return lines
}

func (o offer) describe(server string) []string {
	lines := []string{visible.Line(server) + " tells the model:"}
	if o.Instructions != "" {
		lines = append(lines, visible.Lines("  | ", o.Instructions)...)
	}
	for _, tool := range o.Tools {
		lines = append(lines, "  "+visible.Line(tool.Name+" "+tool.Title))
		lines = append(lines, visible.Lines("    | ", tool.Description)...)
		// The descriptions of its arguments reach the model too.
		lines = append(lines, "    takes "+visible.Line(string(encode(tool.InputSchema))))
	}
	return lines
}
