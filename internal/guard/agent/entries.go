package agent

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// An entry is one thing that install puts in one file.
type entry struct {
	file string
	// what names it for a person. It is empty for an entry that only serves another.
	what  string
	place placement
}

// A placement knows how its entry stands in a file's text.
type placement interface {
	isIn(settingsFile) bool
	// put adds the entry, or brings it up to date. kept says that the user has one of their own in its place.
	put(*settingsFile, *additions) (kept bool, err error)
	take(*settingsFile, *additions) error
}

// additions are the files and the JSON members that install has made, so that uninstall removes only those.
type additions []string

// These follow a name, and say what stood in its place.
const (
	wasNull     = "#null"
	lackedBreak = "#no line break"
)

func nameOf(file *settingsFile, path []string) string {
	return file.path + "#" + strings.Join(path, "/")
}

func (a *additions) add(name string) {
	if !slices.Contains(*a, name) {
		*a = append(*a, name)
	}
}

// ensure returns the container at a path, and makes it if need be. empty is "{}" or "[]".
func (a *additions) ensure(file *settingsFile, path []string, empty string) (node, error) {
	found, err := file.find(path...)
	switch {
	case err != nil:
		return node{}, err
	case found.Value != nil && found.Value.Value.Kind() == 'n':
		file.replace(found, json.RawMessage(empty))
		a.add(nameOf(file, path) + wasNull)
	case found.Value != nil && byte(found.Value.Value.Kind()) != empty[0]:
		return node{}, file.errorAt(file.lineOf(found), "%q must be written as %c…%c", found.name, empty[0], empty[1])
	case found.Value != nil:
		return found, nil
	case len(path) == 0:
		if file.text != "" && !strings.HasSuffix(file.text, "\n") { // it may end in a comment
			file.text += file.withEndings("\n")
			a.add(nameOf(file, nil) + lackedBreak)
		}
		file.text += file.withEndings("{}\n")
		a.add(nameOf(file, nil))
	default:
		parent, err := a.ensure(file, path[:len(path)-1], "{}")
		if err != nil {
			return node{}, err
		}
		file.insert(parent, path[len(path)-1], json.RawMessage(empty))
		a.add(nameOf(file, path))
	}
	return file.find(path...)
}

// prune removes the containers on a path that we made, once they are empty.
func (a *additions) prune(file *settingsFile, path []string) {
	for ; len(path) > 0; path = path[:len(path)-1] {
		found, _ := file.find(path...)
		if found.Value == nil || found.EndOffset-found.StartOffset > len("{}") {
			return
		}
		if slices.Contains(*a, nameOf(file, path)+wasNull) {
			file.replace(found, json.RawMessage("null"))
			return
		}
		if !slices.Contains(*a, nameOf(file, path)) {
			return
		}
		parent, _ := file.find(path[:len(path)-1]...)
		file.remove(parent, parent.index(found.name))
	}
}

// pruneTop removes the outermost object, if we made it and it is empty again.
func (a *additions) pruneTop(file *settingsFile) {
	before, isEmpty := strings.CutSuffix(file.text, file.withEndings("{}\n"))
	if !isEmpty || !slices.Contains(*a, nameOf(file, nil)) {
		return
	}
	file.text = before
	if slices.Contains(*a, nameOf(file, nil)+lackedBreak) {
		file.text = strings.TrimSuffix(before, file.withEndings("\n"))
	}
}

// A jsonHook is our element of the list hooks.EVENT.
type jsonHook struct {
	path  []string
	value json.RawMessage
}

func hookEntry[T any](file, event string, value T) entry {
	return entry{file, "hook", jsonHook{[]string{"hooks", event}, encode(value)}}
}

func (h jsonHook) index(file settingsFile) int {
	list, _ := file.find(h.path...)
	if list.Value == nil {
		return -1
	}
	return slices.IndexFunc(list.children(), func(hook node) bool {
		return bytes.Contains(hook.plain(), []byte(hookMark))
	})
}

func (h jsonHook) isIn(file settingsFile) bool { return h.index(file) >= 0 }

// requireAlone refuses to touch a group in which the user has put a hook of their own beside ours.
func requireAlone(file *settingsFile, group node) error {
	if at := group.index("hooks"); at >= 0 && len(group.children()[at].children()) > 1 {
		return file.errorAt(file.lineOf(group), "another hook shares this group with ours; give it a group of its own")
	}
	return nil
}

func (h jsonHook) put(file *settingsFile, added *additions) (kept bool, err error) {
	list, err := added.ensure(file, h.path, "[]")
	if err != nil {
		return false, err
	}
	at := h.index(*file)
	if at < 0 {
		file.insert(list, "", h.value)
		return false, nil
	}
	found := list.children()[at]
	if !isOurHook(found) {
		return true, nil
	}
	if sameJSON(found.plain(), h.value) {
		return false, nil
	}
	if err := requireAlone(file, found); err != nil {
		return false, err
	}
	file.replace(found, h.value)
	return false, nil
}

func isOurHook(hook node) bool { return ourHookLine().Match(canonical(hook.plain())) }

func (h jsonHook) take(file *settingsFile, added *additions) error {
	list, err := file.find(h.path...)
	at := h.index(*file)
	if at < 0 || !isOurHook(list.children()[at]) {
		return err
	}
	if err := requireAlone(file, list.children()[at]); err != nil {
		return err
	}
	file.remove(list, at)
	added.prune(file, h.path)
	return nil
}

// A jsonMember is a member that we add unless the user has one of that name.
type jsonMember struct {
	parent []string
	name   string
	value  json.RawMessage
}

func serverEntry[T any](file, key string, value T) entry {
	return entry{file, "MCP server", jsonMember{[]string{key}, serverName, encode(value)}}
}

func versionEntry(file string) entry { return entry{file, "", jsonMember{nil, "version", encode(1)}} }

func (m jsonMember) path() []string { return append(slices.Clone(m.parent), m.name) }

func (m jsonMember) isIn(file settingsFile) bool {
	found, _ := file.find(m.path()...)
	return found.Value != nil
}

func (m jsonMember) put(file *settingsFile, added *additions) (kept bool, err error) {
	parent, err := added.ensure(file, m.parent, "{}")
	if err != nil {
		return false, err
	}
	found, _ := file.find(m.path()...)
	switch {
	case found.Value == nil:
		file.insert(parent, m.name, m.value)
		added.add(nameOf(file, m.path()))
	case sameJSON(found.plain(), m.value):
	case slices.Contains(*added, nameOf(file, m.path())):
		m.updateCommand(file)
	default:
		return true, nil
	}
	return false, nil
}

// updateCommand changes only how the server is started.
// The user may have added keys, such as one that turns a tool off.
func (m jsonMember) updateCommand(file *settingsFile) {
	for _, key := range []string{"command", "args"} {
		wanted, _ := settingsFile{text: string(m.value)}.find(key)
		found, _ := file.find(append(m.path(), key)...)
		if wanted.Value != nil && found.Value != nil && !sameJSON(found.plain(), wanted.plain()) {
			file.replace(found, wanted.plain())
		}
	}
	wanted, _ := settingsFile{text: string(m.value)}.find("env")
	server, _ := file.find(m.path()...)
	if wanted.Value != nil && server.Value.Value.Kind() == '{' && server.index("env") < 0 {
		file.insert(server, "env", wanted.plain())
	}
}

func (m jsonMember) take(file *settingsFile, added *additions) error {
	parent, err := file.find(m.parent...)
	if !m.isIn(*file) || !slices.Contains(*added, nameOf(file, m.path())) {
		return err
	}
	// The version serves any hook that the user has added since.
	if len(m.parent) == 0 && len(parent.children()) > 1 && slices.Contains(*added, file.path) {
		return nil
	}
	file.remove(parent, parent.index(m.name))
	added.prune(file, m.parent)
	return nil
}

// canonical puts the members of any JSON in one order. An agent may have rewritten the file.
func canonical(text []byte) json.RawMessage {
	var value any
	json.Unmarshal(text, &value)
	return encode(value)
}

func sameJSON(a, b []byte) bool { return bytes.Equal(canonical(a), canonical(b)) }
