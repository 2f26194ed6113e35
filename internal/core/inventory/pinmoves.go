package inventory

import (
	"bytes"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// pinRemarks say what became of each edited target's old pins, by the target's name.
type pinRemarks map[string][]report.Check

// movesPins reports whether the target's pins will be looked for somewhere else, or nowhere.
func (e edit) movesPins() bool {
	return backend.IsHost(e.before.Backend) && pinAddressOf(e.before) != pinAddressOf(e.after)
}

// onlyRefiles reports whether the target still names the same machine, and only its alias changes.
func (e edit) onlyRefiles() bool {
	before, after := e.before, e.after
	return before.Host == after.Host && before.Port == after.Port &&
		before.Jump == after.Jump && slices.Equal(before.ProxyCommand, after.ProxyCommand)
}

// planPinMoves drops the pins that edited targets leave behind. Otherwise the next target
// at that address would trust them, with nobody having vouched for it.
// The snapshot must have assumed the edits. newLines are added in the same rewrite.
func (s *Snapshot) planPinMoves(edits []edit, newLines []byte) ([]Rewrite, pinRemarks, error) {
	edits = slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return !e.movesPins() })
	if len(edits) == 0 && len(newLines) == 0 {
		return nil, nil, nil
	}
	known, err := s.knownHosts()
	if err != nil {
		return nil, nil, err
	}
	moves, err := s.decidePinMoves(known, edits)
	if err != nil || len(moves.dropped)+len(moves.added)+len(newLines) == 0 {
		return nil, moves.remarks, err
	}
	contents := slices.Concat(moves.contents, []byte(moves.added), newLines)
	change, err := s.rewriteKnownHosts(contents, fingerprints("unpinned", moves.dropped))
	return []Rewrite{change}, moves.remarks, err
}

type pinMoves struct {
	contents []byte // of known_hosts, without the dropped pins
	added    string // lines for the pins that follow a target to its new alias
	dropped  []knownhosts.Pin
	remarks  pinRemarks
}

func (s *Snapshot) decidePinMoves(known *knownhosts.File, edits []edit) (pinMoves, error) {
	moves := pinMoves{remarks: pinRemarks{}}
	_, broken, err := s.all()
	if err != nil {
		return moves, err
	}
	leaving := make([]targets.Target, len(edits))
	dropped := make([][]knownhosts.Pin, len(edits))
	refiled := map[pinAddress]bool{}
	for i, change := range edits {
		leaving[i] = change.before
		pins := slices.DeleteFunc(ownPins(known, change.before), func(pin knownhosts.Pin) bool { return pin.Wildcard })
		if len(pins) == 0 {
			continue
		}
		var remark report.Check
		dropped[i], remark = s.pinsToDrop(change, pins, broken)
		if s.pinsMayFollow(known, change, edits) && !refiled[pinAddressOf(change.after)] {
			refiled[pinAddressOf(change.after)] = true
			for _, pin := range pins {
				moves.added += pin.Line(knownhosts.PinAddress(change.after))
			}
			remark = fault.Passed("pin", "its pin is now filed under the new name")
		}
		moves.dropped = append(moves.dropped, dropped[i]...)
		moves.remarks[change.before.Name] = []report.Check{remark}
	}
	moves.contents = known.WithoutEach(leaving, func(i int, pin knownhosts.Pin) bool {
		return !pin.Wildcard && holds(dropped[i], pin.Key)
	})
	return moves, nil
}

// pinsMayFollow reports whether a target keeps its trust under a new alias. It does not if it
// shared its pins with another route, because they may then be the other machine's.
func (s *Snapshot) pinsMayFollow(known *knownhosts.File, change edit, all []edit) bool {
	if !change.onlyRefiles() || len(ownPins(known, change.after)) > 0 ||
		len(s.byPin()[pinAddressOf(change.after)]) > 1 {
		return false
	}
	_, shared := s.otherRoute(change.before)
	return !shared && !slices.ContainsFunc(all, func(other edit) bool {
		samePins := pinAddressOf(other.before) == pinAddressOf(change.before)
		return samePins && s.routeOf(other.before) != s.routeOf(change.before)
	})
}

// pinsToDrop returns those of a target's old pins that no other target needs, and says what happens.
func (s *Snapshot) pinsToDrop(change edit, pins []knownhosts.Pin, broken []string) ([]knownhosts.Pin, report.Check) {
	id, gone := "pin", "the pin of its old address was removed"
	if change.after.Name == "" {
		id, gone = "identity", "its pin was removed too"
	}
	old := change.before
	if name, found := s.brokenFileNaming(pinAddressOf(old).host, broken); found {
		return nil, fault.Passed(id, "its pin stays, for %s", name)
	}
	users := s.targetsNamed(s.byPin()[pinAddressOf(old)])
	if len(users) == 0 {
		return pins, fault.Passed(id, "%s", gone)
	}
	sameMachine := slices.IndexFunc(users, func(user targets.Target) bool {
		return old.HostKeyAlias != "" || s.routeOf(user) == s.routeOf(old)
	})
	if sameMachine >= 0 || len(pins) == 1 {
		return nil, fault.Passed(id, "its pin stays, for %s", users[max(sameMachine, 0)].Name)
	}
	// The pins may be of two machines. Only those that the others were seen to have can stay.
	unseen := slices.DeleteFunc(slices.Clone(pins), func(pin knownhosts.Pin) bool {
		return slices.ContainsFunc(users, func(user targets.Target) bool { return s.lastDoctorSaw(user, pin) })
	})
	if len(unseen) < len(pins) {
		return unseen, fault.Passed(id, "%s keeps only the pin that its last doctor saw", users[0].Name)
	}
	return pins, fault.Warned(id, fault.Ours("trust %s", users[0].Name),
		"%s shared its pins by another route, and nothing shows whose each is; all were removed, so trust it again",
		users[0].Name)
}

// brokenFileNaming finds a target that can't be read, but that may use a host's pins once it is repaired.
func (s *Snapshot) brokenFileNaming(host string, broken []string) (name string, found bool) {
	for _, name := range broken {
		data, err := s.inv.ReadTargetFile(name)
		text, cleanErr := textfile.Clean(data)
		if err != nil || cleanErr != nil || bytes.Contains(bytes.ToLower(text), []byte(host)) {
			return name, true
		}
	}
	return "", false
}

func (s *Snapshot) lastDoctorSaw(target targets.Target, pin knownhosts.Pin) bool {
	latest, _ := record.Read(s.inv.Home, target.Name)
	jumps, _ := s.JumpsTo(target)
	identity := Describe(target, jumps).Identity
	identity.HostKey = ssh.FingerprintSHA256(pin.Key)
	return latest.Identity == state.Digest(identity)
}
