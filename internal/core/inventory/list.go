package inventory

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/parallel"
	"github.com/spark-remote/spark-remote/internal/base/proxycommand"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// List describes the selected targets, or all of them, without connecting.
func (inv *Inventory) List(command string, selection Selection) report.Report {
	s := inv.Snapshot()
	defer s.Close()
	names, err := s.candidates(command, selection)
	// An empty home, or a tag that nothing has, is an empty list.
	if err == nil && len(names) > 0 {
		selection.All = selection.All || len(selection.Names)+len(selection.Tags) == 0
		names, err = s.Select(command, selection)
	}
	if err != nil {
		return outcome.Failure(command, report.ReadOnly, err)
	}
	results := parallel.Map(runtime.GOMAXPROCS(0), names, func(name string) report.Result {
		result := outcome.Finish(s.DescribeWithTrust(name))
		result.LatestDoctor = s.latestDoctor(name)
		return result
	})
	return outcome.Report(command, report.ReadOnly, results...)
}

// Tags lists the tags of the targets that can be read, in order and each once.
func (inv *Inventory) Tags() []string {
	s := inv.Snapshot()
	defer s.Close()
	sound, _, _ := s.all()
	var tags []string
	for _, target := range sound {
		if s.inScope(target) {
			tags = append(tags, target.Tags...)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// DescribeWithTrust is Describe, with a check of the target's pin.
func (s *Snapshot) DescribeWithTrust(name string) (report.Result, error) {
	target, err := s.Target(name)
	if err != nil {
		return report.Result{Target: name}, err
	}
	jumps, err := s.JumpsTo(target)
	result := Describe(target, jumps)
	if err == nil {
		_, err = s.WithProfiles(target)
	}
	if err != nil || !backend.IsHost(target.Backend) {
		return result, err
	}
	known, err := s.knownHosts()
	if err != nil {
		return result, err
	}
	pins := known.Pins(knownhosts.PinAddress(target))
	if len(pins) == 0 {
		result.Checks = []report.Check{fault.Warned("identity", fault.Ours("trust %s", name), "not trusted yet")}
		return result, nil
	}
	result.Checks = []report.Check{PinCheck(name, pins[0])}
	if !pins[0].Authority {
		result.Identity.HostKey = ssh.FingerprintSHA256(pins[0].Key)
	}
	return result, nil
}

// PinCheck says how far a pin is trusted.
func PinCheck(name string, pin knownhosts.Pin) report.Check {
	switch {
	case pin.Authority:
		return fault.Passed("identity", "certified by %s", knownhosts.Describe(pin.Key))
	case pin.Unverified:
		key := knownhosts.Describe(pin.Key)
		return fault.Warned("identity", fault.Ours("trust %s", name), "pinned %s, but nobody has verified it", key)
	}
	return fault.Passed("identity", "pinned %s", knownhosts.Describe(pin.Key))
}

// Details are what show adds to a target's line of the list.
type Details struct {
	File *Definition `json:"file,omitempty"`
	Pins []Pin       `json:"pins,omitempty"`
	// Declared are the target's checks and waivers, with its profiles merged in.
	Declared []Declaration `json:"declared,omitempty"`
}

// A Declaration is a check or a waiver, and where it comes from.
type Declaration struct {
	Kind string `json:"kind"` // check or waiver
	ID   string `json:"id"`
	Text string `json:"text"`
	From string `json:"from"` // a file below the home or a built-in profile, and the line
}

// A Definition is a target's file.
type Definition struct {
	Path     string   `json:"path"`
	Text     string   `json:"text"`
	Enforced []string `json:"enforced"` // the manifest's axes that the lane imposes
}

// A Pin is a key that is trusted for a target.
type Pin struct {
	Type        string `json:"type"`
	Fingerprint string `json:"fingerprint"`
	// Authority means that the key signs the host's certificates.
	Authority  bool   `json:"authority"`
	Unverified bool   `json:"unverified"`
	Date       string `json:"date,omitempty"` // when it was pinned, as 2006-01-02
}

// Show describes one target, its pins and its file. The details are empty if the report is not OK.
func (inv *Inventory) Show(name string) (report.Report, Details) {
	if err := targets.CheckName(name); err != nil {
		return outcome.Failure("show", report.ReadOnly, err), Details{}
	}
	shown := inv.List("show", Selection{Names: []string{name}})
	if !shown.OK {
		return shown, Details{}
	}
	s := inv.Snapshot()
	defer s.Close()
	target, _ := s.Target(name)
	data, _ := inv.ReadTargetFile(name)
	text, _ := textfile.Clean(data)
	redacted := declared.RedactAround(withoutProxyArguments(target, text), declared.SecretNames(text))
	file := &Definition{Path: fault.Tilde(inv.targetPath(name)), Text: redacted, Enforced: []string{}}
	if found := s.lanes[target.Backend]; found != nil {
		file.Enforced = append(file.Enforced, found.Enforces(target).Enforced...)
	}
	return shown, Details{File: file, Pins: s.listPins(target), Declared: s.listDeclarations(target)}
}

// withoutProxyArguments returns the text of a target's file, as it may be shown. Any argument may be a password.
func withoutProxyArguments(target targets.Target, file []byte) string {
	if len(target.ProxyCommand) < 2 {
		return string(file)
	}
	shown := []string{target.ProxyCommand[0], proxycommand.Hidden}
	// If this fails, nothing of the file is shown.
	masked, _ := tomlfile.Set[targets.Target](file, "proxy_command", tomlfile.List(shown))
	_, passwords := proxycommand.Mask(target.ProxyCommand) // A comment may repeat one.
	return redact.String(string(masked), passwords...)
}

func (s *Snapshot) listDeclarations(target targets.Target) []Declaration {
	target, _ = s.WithProfiles(target)
	var all []Declaration
	add := func(kind, id, text string, origin declared.Origin) {
		all = append(all, Declaration{kind, outcome.CleanID(id), text, origin.In(target.Name)})
	}
	for _, check := range target.Checks {
		text := outcome.CleanLine(check.Text)
		if check.Subject == "secret" {
			text = check.ShownText()
		}
		add("check", check.ID, text, check.Origin)
	}
	for _, waiver := range target.Waivers {
		text := outcome.CleanLine(cmp.Or(waiver.Idle, "waived through "+waiver.Until+": "+waiver.Reason))
		add("waiver", waiver.Check, text, waiver.Origin)
	}
	return all
}

func (s *Snapshot) listPins(target targets.Target) []Pin {
	known, err := s.knownHosts()
	if err != nil || !backend.IsHost(target.Backend) {
		return nil
	}
	var pins []Pin
	for _, pin := range known.Pins(knownhosts.PinAddress(target)) {
		listed := Pin{Authority: pin.Authority, Unverified: pin.Unverified}
		listed.Type, listed.Fingerprint, _ = strings.Cut(knownhosts.Describe(pin.Key), " ")
		if !pin.Date.IsZero() {
			listed.Date = pin.Date.Format(time.DateOnly)
		}
		pins = append(pins, listed)
	}
	return pins
}
