package gate

import "testing"

func TestTheFlagCannotWidenThePolicysPreset(t *testing.T) {
	d := newDesk(t)
	for _, test := range []struct {
		name, policy string
		asked, want  Preset
	}{
		{"neither says", "", "", Strict},
		{"only the flag says", "", Everyday, Everyday},
		{"only the policy says", `gate.preset = "everyday"`, "", Everyday},
		{"the flag narrows", `gate.preset = "everyday"`, Strict, Strict},
		{"the flag would widen", `gate.preset = "strict"`, Everyday, Strict},
	} {
		if got := d.session(test.policy, Options{Preset: test.asked}).Preset; got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
	g, err := d.open("")
	d.must(err)
	if _, err := g.Session(Options{Workspace: d.work, Preset: "loose"}); err == nil {
		t.Error("an unknown preset was accepted")
	}
}
