package shellscan

import (
	"errors"
	"strings"
	"testing"
)

// A recorder writes down what it is told: a command as its words parted by commas, with the folder if it has moved,
// and with its input. A hole is shown as ?, and a token as #. Only echo prints what is known, and only /w/src exists.
type recorder struct{ events []string }

func (r *recorder) note(event string) {
	r.events = append(r.events, strings.NewReplacer(Hole, "?", Token, "#").Replace(event))
}

func (r *recorder) Command(c *Command) Word {
	switch c.Args[0].Text {
	case "cd", ":":
		return Word{}
	case "echo":
		return Join([]Word{Join(c.Args[1:], " "), Literal("\n")}, "")
	case "sh":
		return c.Shell(c.Args[2], c.Args[3:])
	}
	event := Join(c.Args, ",").Text
	if c.Dir.Text != "/w" {
		event += " in " + c.Dir.Text
	}
	if c.Stdin.Text != "" {
		event += " < " + strings.TrimSpace(c.Stdin.Text)
	}
	r.note(event)
	return Unknown()
}

func (r *recorder) Redirect(to Redirect) {
	if to.Write {
		r.note("writes " + to.Path.Text)
	} else {
		r.note("reads " + to.Path.Text)
	}
}

func (r *recorder) Inherit(name string)             { r.note("inherits " + name) }
func (r *recorder) Assign(string, Word, Word, bool) {}
func (r *recorder) Opaque(Word)                     { r.note("opaque") }
func (r *recorder) Recursion(bool)                  { r.note("recursion") }
func (r *recorder) IsDir(dir Word) bool             { return dir.Text == "/w" || dir.Text == "/w/src" }

func TestScanReportsWhatAScriptCouldRun(t *testing.T) {
	for _, test := range []struct{ script, want string }{
		// Quoting.
		{`a 'b c' "d"e\ f $'\x67' "" # h`, "a,b c,de f,g,"},
		{`a '$(b)' "\$c" ~/d "~"`, "a,$(b),$c,/home/u/d,~"},
		{"a <<'E'\n$(b)\nE", "a < $(b)"},
		{"a <<E\n$(b)\nE", "b; a < ?"},

		// Expansions.
		{`x='b c'; a $x "$x" {d,e}f`, "a,b,c,b c,df,ef"},
		{`a "$X" $((1 + 2)) "$(echo b)"`, "inherits X; a,?,#,b"},
		{`x=b/c.txt; a ${x%.txt} ${x##*/} ${x/c/d} ${x:-e}`, "a,b/c,c.txt,b/d.txt,b/c.txt"},
		{`x=b/c; a "${x#"*/"}"`, "a,?"},
		{`x=(b c); a "${x[@]}"; x=d; a "${x[1]}"`, "a,b,c; a,?"},
		{`x=b; IFS=b; a $x`, "a,?"},
		{`x=b; a ${!x} >/dev/null`, "opaque; a,?,?; writes /dev/null"},
		{`a & b $!`, "a; b,##"},

		// What decides a value at run time makes it unknown.
		{`x=b; if a; then x=c; fi; d "$x"`, "a; d,?"},
		{`x=b; (x=c); a $x`, "a,b"},
		{`for x in b c; do a $x; done`, "a,b; a,c"},
		{`x=b; while :; do a "$x"; x=c; done`, "a,b; a,?"},
		{`x=b; read -ax; a "$x"`, "a,?"},
		{`REPLY=b; read; a "$REPLY"`, "a,?"},
		{`readonly x=b; x=c; a "$x"`, "a,?"},
		{`x=b; local x=c; a "$x"`, "a,?"},

		// Folders.
		{`cd src; a; cd -; b`, "a in /w/src; b"},
		{`cd new && a`, "a in /w/new"},
		{`cd new; a`, "a in /w/new; a"},
		{`cd new || exit; a`, "a in /w/new"},
		{`(cd src); a`, "a"},
		{`pushd src 2>&1; a; popd; b`, "a in /w/src; b"},
		{`pushd -n src && a`, "a in ?"},
		{`cd src; OLDPWD=/; cd - && a`, "a in ?"},

		// Functions, traps and inner shells.
		{`f() { a $1; }; f b; f c`, "a,b; a,c"},
		{`f() { a "$1"; }`, "a,?"},
		{`f() { f; }; f`, "recursion"},
		{`x=b; trap 'a $x' EXIT; x=c`, "a,b; a,b; a,c"},
		{`x=b; trap x=c ERR; a "$x"`, "a,?"},
		{`f() { :; }; trap f EXIT; f`, ""},
		{`export x=b; y=c; sh -c 'a $x "$y" $1' d`, "inherits y; a,b,?,d"},
		{`eval 'a b'; eval "$(c)"`, "a,b; c; opaque"},

		// Pipes and redirects.
		{`echo b | a | c`, "a < b; c < ?"},
		{`a < b > c 2>&1`, "reads b; a < ?; writes c"},
		{`a <(b) <<< c`, "b < c; a,/dev/fd/63 < c"},
		{`exit; a`, "a"},
	} {
		var r recorder
		if err := Scan(test.script, "/w", "/home/u", &r); err != nil {
			t.Errorf("%s: %v", test.script, err)
		} else if got := strings.Join(r.events, "; "); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", test.script, got, test.want)
		}
	}
}

func TestScanStopsAtItsLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("{ ", depth) + "a" + strings.Repeat("; }", depth) }
	for script, want := range map[string]error{
		nested(MaxDepth):                        nil,
		strings.Repeat("a && ", 5000) + "a":     nil,
		"a 'MARK":                               ErrSyntax,
		nested(MaxDepth + 1):                    ErrTooDeep,
		strings.Repeat("(", 100_000):            ErrTooDeep,
		`x='eval "$x"'; eval "$x"`:              ErrTooDeep,
		`x='trap "$x" EXIT'; eval "$x"`:         ErrTooDeep,
		"a {1..999}{1..999}":                    ErrTooLarge,
		"x=a; " + strings.Repeat("x=$x$x;", 40): ErrTooLarge,
	} {
		err := Scan(script, "/w", "/home/u", &recorder{})
		quotesScript := err != nil && strings.Contains(err.Error(), "MARK")
		if !errors.Is(err, want) || quotesScript {
			t.Errorf("%.40s: got %v, want %v", script, err, want)
		}
	}
}
