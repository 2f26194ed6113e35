package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/visible"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/lineage"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

// Most agents can't be trusted to put an ask to a person. The gate then denies the call and holds it under a code.
// Once a person has allowed that code, the same call passes once.

const (
	heldVersion = 1
	maxHeld     = 100
	maxShown    = 16 << 10 // bytes of one call's text
	codeLife    = time.Hour
	// AllowedFor is how long the agent has to repeat a call that a person has allowed.
	AllowedFor = 15 * time.Minute
	// An agent that has two hooks of ours sends the same call to both within this time.
	betweenHooks = 10 * time.Second
)

// A Held is a call that waits for a person. Its texts are redacted, and safe to print.
type Held struct {
	Code    string           `json:"code"`
	Digest  string           `json:"digest"`
	Time    time.Time        `json:"time"`
	Agent   string           `json:"agent"`
	Run     string           `json:"run"`
	Rule    string           `json:"rule"`
	Lines   []string         `json:"lines"`            // what the call does, and why it was stopped
	Caller  *lineage.Process `json:"caller,omitempty"` // of the hook
	Allowed time.Time        `json:"allowed,omitzero"`
	Used    *use             `json:"used,omitempty"`
}

// A use is the passing of an allowed call.
type use struct {
	Time time.Time `json:"time"`
	ID   string    `json:"id"` // a digest of the call's id
	Hook string    `json:"hook"`
}

type heldRecord struct {
	Version int    `json:"version"`
	Calls   []Held `json:"calls"`
}

func (h Held) expired() bool {
	switch {
	case h.Used != nil:
		return !recent(h.Used.Time, betweenHooks)
	case !h.Allowed.IsZero():
		return !recent(h.Allowed, AllowedFor)
	}
	return !recent(h.Time, codeLife)
}

// updateHeld changes the held calls under their lock.
func (g *Gate) updateHeld(change func([]Held) ([]Held, error)) error {
	return state.Update(g.heldRecord(), func(record *heldRecord) error {
		calls, err := change(slices.DeleteFunc(record.Calls, Held.expired))
		*record = heldRecord{heldVersion, calls[max(0, len(calls)-maxHeld):]}
		return err
	})
}

func (g *Gate) heldRecord() state.Record[heldRecord] {
	return state.Record[heldRecord]{Home: g.home, Name: "gate/held", Version: heldVersion, Disposable: true}
}

// heldCalls starts afresh from a damaged file, which grants nothing, but leaves a newer release's alone.
func (g *Gate) heldCalls() ([]Held, error) {
	record, err := g.heldRecord().Read()
	return slices.DeleteFunc(record.Calls, Held.expired), err
}

// An askOutcome is what became of an ask that the agent can't put to a person. It is zero for any other call.
type askOutcome struct {
	code    string // the call is held under this code
	allowed bool   // a person had allowed it
	hidden  bool   // a person could not be shown all of it, so it has no code
}

func (r Request) ask() askOutcome {
	if r.call == nil {
		return askOutcome{}
	}
	return r.call.ask
}

// resolveAsk spends a person's permission for the call if there is one, and otherwise holds the call.
func (s *Session) resolveAsk(call *Call, r *review) error {
	if call == nil || call.CanAsk || s.Shadow || r.worst().level != rules.Ask {
		return nil
	}
	if len(call.Steps) > 0 && len(shownText(call)) > maxShown {
		call.ask.hidden = true
		return nil
	}
	var outcome askOutcome
	digest := s.digest(call)
	err := s.updateHeld(func(calls []Held) ([]Held, error) {
		for i := range calls {
			held := &calls[i]
			switch {
			case held.Digest != digest:
			case held.Allowed.IsZero():
				held.Time, held.Caller = time.Now().UTC(), hookCaller()
				outcome.code = held.Code
				return calls, nil
			case held.Used == nil:
				held.Used = &use{time.Now().UTC(), fileName(call.ID), call.Hook}
				outcome.allowed = true
				return calls, nil
			case call.ID != "" && held.Used.ID == fileName(call.ID) && held.Used.Hook != call.Hook:
				outcome.allowed = true
				return slices.Delete(calls, i, i+1), nil
			}
		}
		outcome.code = state.NewID()[:8]
		return append(calls, Held{
			Code: outcome.code, Digest: digest, Time: time.Now().UTC(), Agent: call.Agent,
			Run: redact.String(call.Run), Rule: r.worst().rule.ID, Lines: s.describe(call, r), Caller: hookCaller(),
		}), nil
	})
	if err == nil {
		call.ask = outcome
	}
	return err
}

// apply turns the verdict on an ask into what the agent is told.
func (o askOutcome) apply(v Verdict) Verdict {
	switch {
	case o.allowed:
		v.Decision = capability.Allow
		v.Instead = ""
		v.settings = nil // the ask was counted when the call was held
	case o.code != "":
		v.Decision = capability.Deny
	case o.hidden:
		v.Decision = capability.Deny
		v.Instead = "make the call shorter, so that a person can read all of it"
	}
	return v
}

// describeHidden names every program of a command that is shown redacted. The model chooses the text, so it could
// put a second command inside what looks like a password.
func describeHidden(call *Call, r *review) []string {
	isRedacted := func(step Step) bool {
		command := escapeHidden(step.Text)
		return step.Kind == Shell && redact.String(command) != command
	}
	if !slices.ContainsFunc(call.Steps, isRedacted) {
		return nil
	}
	var names []string
	for _, p := range r.effects.Programs {
		names = append(names, redact.String(visible.Line(p.Name)))
	}
	return []string{"What looks like a secret is hidden. In all, the command starts: " + strings.Join(names, ", ") + "."}
}

func escapeHidden(text string) string { return strings.Join(visible.Lines("", text), "\n") }

func shownText(call *Call) string {
	var text strings.Builder
	if len(call.Steps) == 0 {
		fmt.Fprintf(&text, "%s %s\n", call.Names[0], call.Input)
	}
	for _, step := range call.Steps {
		if step.Kind != Shell {
			fmt.Fprintf(&text, "%s ", step.Kind)
		}
		fmt.Fprintln(&text, strings.TrimSpace(step.Text+" "+step.Pattern))
	}
	// Redacting removes hidden characters, so they are spelled out first.
	return redact.String(escapeHidden(text.String()))
}

// digest identifies a call. It leaves out the session, so that an agent that was run as a batch job can be run again.
// Of a shell call it takes only the command and its folder, since a model rewords the description beside them.
func (s *Session) digest(call *Call) string {
	var arguments map[string]json.RawMessage
	input := call.Input
	if len(call.Steps) == 1 && call.Steps[0].Kind == Shell {
		input = nil
	} else if json.Unmarshal(input, &arguments) == nil {
		input, _ = json.Marshal(arguments) // in the order of their names
	}
	whole := fmt.Appendf(nil, "%q %q %q %#v %q", call.Agent, s.scope.workspace, call.Names[0], call.Steps, input)
	sum := sha256.Sum256(whole)
	return hex.EncodeToString(sum[:])
}

// describe says what a call does, and every reason to ask about it.
func (s *Session) describe(call *Call, r *review) []string {
	folder := s.scope.workspace
	if len(call.Steps) > 0 {
		folder = call.Steps[len(call.Steps)-1].Dir
	}
	shown := shownText(call)
	lines := []string{"in " + visible.Line(redact.String(fault.Tilde(folder))) + ":"}
	lines = append(lines, visible.Lines("  | ", strings.ToValidUTF8(shown[:min(len(shown), maxShown)], ""))...)
	if len(shown) > maxShown {
		lines = append(lines, fmt.Sprintf("It goes on for %d bytes that are not shown.", len(shown)-maxShown))
	}
	lines = append(lines, describeHidden(call, r)...)
	for _, f := range r.findings {
		lines = append(lines, fmt.Sprintf("Stopped because %s (rule %s).", f.reason(), f.rule.ID))
	}
	return lines
}

func errNotHeld() error {
	return fault.New(report.Usage, fault.Ours("audit"),
		"no call waits under that code: it is mistyped, used, or over an hour old. The agent's next try gets a new one")
}

// Held returns the call that waits under a code.
func (g *Gate) Held(code string) (Held, error) {
	calls, err := g.heldCalls()
	if err != nil {
		return Held{}, err
	}
	for _, held := range calls {
		if held.Code == strings.ToLower(code) && held.Used == nil {
			return held, nil
		}
	}
	return Held{}, errNotHeld()
}

// Allow lets a held call through once. The caller has shown it to a person, who has agreed.
func (g *Gate) Allow(shown Held) error {
	return g.updateHeld(func(calls []Held) ([]Held, error) {
		i := slices.IndexFunc(calls, func(held Held) bool {
			return held.Code == shown.Code && held.Digest == shown.Digest && held.Used == nil
		})
		if i < 0 {
			return nil, errNotHeld()
		}
		calls[i].Allowed = time.Now().UTC()
		return calls, g.log.Append(g.allowRecord(shown))
	})
}
