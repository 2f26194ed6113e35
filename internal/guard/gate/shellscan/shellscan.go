// Package shellscan reads a shell script without running it, and reports every command that it could run.
//
// It follows what the shell itself does (quoting, expansions, variables, cd, functions, eval, pipes and redirects) and
// knows nothing of programs: a Visitor says what each prints. Where control flow or input decides a value, the
// value becomes unknown; it is never guessed.
package shellscan

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"
)

// MaxDepth is the deepest nesting of statements, substitutions and inner shells that is followed.
const MaxDepth = 100

const (
	maxSteps     = 50_000  // statements and words, counting each pass of a loop
	maxTextBytes = 8 << 20 // all the text that expansions produce
	maxVariables = 256
)

// The errors of Scan. After any of them the script is not wholly known.
var (
	ErrSyntax   = errors.New("not valid shell")
	ErrTooDeep  = fmt.Errorf("nested more than %d levels deep", MaxDepth)
	ErrTooLarge = errors.New("expands to too many commands, words or variables")
)

// A Visitor is told what a script does, in order.
type Visitor interface {
	// Command is told of a program that may run, and returns what it would print.
	Command(*Command) Word
	// Redirect is told of a file that the shell itself opens.
	Redirect(Redirect)
	// Inherit is told of a variable whose value comes from the caller's environment.
	Inherit(name string)
	// Assign is told of a variable that is set. Programs can see an exported one.
	Assign(name string, value, dir Word, exported bool)
	// Opaque is told of text that the shell would treat as code, and that cannot be known.
	Opaque(code Word)
	// Recursion is told of a function that calls itself, and whether it does so in another process.
	Recursion(forks bool)
	// IsDir says whether cd to this folder is sure to succeed.
	IsDir(dir Word) bool
}

// A Redirect is a file opened with <, > or a related operator.
type Redirect struct {
	Path, Dir Word
	Write     bool
	Append    bool // the file keeps what it holds
	Content   Word // what is written
}

// A Command is one program with its arguments, after expansion.
type Command struct {
	Args  []Word
	Dir   Word
	Stdin Word // empty where nothing is piped or redirected in

	scanner *scanner
	env     *state
}

// A Variable is one of the environment whose value is known.
type Variable struct{ Name, Value string }

// Scan reads script as bash would, starting in dir, for a user whose home is home. Both are absolute slash paths.
func Scan(script, dir, home string, v Visitor, known ...Variable) error {
	s := &scanner{visitor: v}
	start := initialState(dir, home)
	for _, given := range known {
		start = start.with(given.Name, variable{values: []Word{Literal(given.Value)}, exported: true})
	}
	s.shell(Word{Text: script}, start)
	s.uncalledFunctions()
	return s.err
}

// ScanArgv is Scan for one program that is started without a shell.
func ScanArgv(argv []string, dir, home string, v Visitor) error {
	s := &scanner{visitor: v}
	c := &Command{Dir: Word{Text: dir}, scanner: s, env: initialState(dir, home)}
	for _, arg := range argv {
		c.Args = append(c.Args, Literal(arg))
	}
	if len(argv) > 0 {
		v.Command(c)
	}
	s.uncalledFunctions()
	return s.err
}

// Run reports the program that a wrapper such as timeout starts, and returns what it prints.
func (c *Command) Run(args []Word) Word {
	if len(args) == 0 {
		return Word{}
	}
	if !c.scanner.enter() {
		return Unknown()
	}
	defer c.scanner.leave()
	inner := *c
	inner.Args = args
	c.scanner.spend(len(args)/8, 0)
	return c.scanner.visitor.Command(&inner)
}

// Shell scans script as a new shell started by c would run it, with args as $1 and onwards.
func (c *Command) Shell(script Word, args []Word) Word {
	s := c.scanner
	defer s.withStdin(c.Stdin)()
	return s.shell(script, c.env.child(c.Dir).with("@", variable{values: args}))
}

// Script is Shell for the text of a file, which finds its own path in $0.
func (c *Command) Script(file, text Word, args []Word) Word {
	s := c.scanner
	defer s.withStdin(c.Stdin)()
	outer := len(s.functions)
	st := c.env.child(c.Dir).with("@", variable{values: args})
	out := s.shell(text, st.with("0", scalar(file)).with("BASH_SOURCE", scalar(file)))
	for _, f := range s.functions[outer:] {
		f.called = true // they end with the script
	}
	return out
}

// MaxApart is about how many scans that reach their limits one script may start with Apart.
const MaxApart = 4

// Apart gives scan the same command with limits of its own. Its error does not end the outer scan.
func (c *Command) Apart(scan func(*Command)) error {
	inner := *c
	inner.scanner = &scanner{visitor: c.scanner.visitor, depth: c.scanner.depth}
	scan(&inner)
	inner.scanner.uncalledFunctions()
	c.scanner.spend(min(inner.scanner.steps, maxSteps)/MaxApart, min(inner.scanner.bytes, maxTextBytes)/MaxApart)
	return inner.scanner.err
}

// IsSet reports whether the script has set a variable.
func (c *Command) IsSet(name string) bool {
	_, isSet := c.env.vars[name]
	return isSet
}

// Words splits a command line as a shell would. One that needs more than its quotes removed is unknown.
func Words(line string) []Word {
	fields, err := shell.Fields(line, func(string) string { return Hole })
	if err != nil {
		return []Word{Unknown()}
	}
	words := make([]Word, len(fields))
	for i, field := range fields {
		words[i] = Literal(field)
	}
	return words
}

// Parses reports whether a text is valid shell, with every byte known.
func Parses(script string) bool {
	_, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	return err == nil && Literal(script).Known()
}

// Setenv changes the environment of what c goes on to start.
func (c *Command) Setenv(name string, value Word) {
	c.scanner.visitor.Assign(name, value, c.Dir, true)
	c.env = c.scanner.bind(c.env, name, variable{values: []Word{value}, exported: true})
}

// Clearenv makes the environment of what c goes on to start unknown.
func (c *Command) Clearenv() { c.env = &state{dirs: c.env.dirs} }

type scanner struct {
	visitor      Visitor
	err          error
	depth        int
	steps, bytes int
	stdin        Word
	functions    []*function
	calls        int    // how many functions are running
	traps        []Word // the handlers that this shell has set
	hasJob       bool   // something has been started with &
	jumps        *state // joined states at each break, continue and return since the loop or function began
	testing      bool   // the word being expanded is only tested for being empty
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// spend counts work, and stops the scan once a limit is passed.
func (s *scanner) spend(steps, bytes int) {
	s.steps += steps
	s.bytes += bytes
	if s.steps > maxSteps || s.bytes > maxTextBytes {
		s.fail(ErrTooLarge)
	}
}

// stopped reports whether the scan has met an error.
func (s *scanner) stopped() bool { return s.err != nil }

// enter goes one level down. If it returns true, the caller must leave.
func (s *scanner) enter() bool {
	if s.depth > MaxDepth {
		s.fail(ErrTooDeep)
	}
	s.spend(1, 0)
	if s.stopped() {
		return false
	}
	s.depth++
	return true
}

func (s *scanner) leave() { s.depth-- }

func (s *scanner) withStdin(in Word) (restore func()) {
	old := s.stdin
	s.stdin = in
	return func() { s.stdin = old }
}

// shell follows one shell from start to exit, and returns what it prints.
func (s *scanner) shell(code Word, st *state) Word {
	outer := s.traps
	s.traps = nil
	r := s.script(code, st)
	s.runTraps(r.any())
	s.traps = outer
	return r.out
}

func (s *scanner) script(code Word, st *state) result {
	if !code.Known() {
		s.visitor.Opaque(code)
		return either(st, Unknown())
	}
	s.spend(0, len(code.Text))
	if s.stopped() {
		return either(st, Unknown())
	}
	file, err := syntax.NewParser().Parse(&shallowReader{Reader: strings.NewReader(code.Text)}, "")
	if err != nil {
		s.fail(parseError(err))
		return either(st, Unknown())
	}
	return s.stmts(file.Stmts, st)
}

// parseError keeps the place of a fault and drops the parser's message, which quotes the script.
func parseError(err error) error {
	if errors.Is(err, ErrTooDeep) {
		return ErrTooDeep
	}
	if at, ok := errors.AsType[syntax.ParseError](err); ok {
		return fmt.Errorf("%w at line %d, column %d", ErrSyntax, at.Pos.Line(), at.Pos.Col())
	}
	return ErrSyntax
}

// shallowReader stops the parser once its stack is deep. The parser recurses without limit, and a stack overflow
// cannot be recovered from; it asks for input a kilobyte at a time, which gives us a place to look.
type shallowReader struct {
	*strings.Reader
	reads int
}

func (r *shallowReader) Read(p []byte) (int, error) {
	const maxFrames = 40 * MaxDepth
	var pc [1]uintptr
	r.reads++
	if r.reads > 2 && runtime.Callers(maxFrames, pc[:]) > 0 {
		return 0, ErrTooDeep
	}
	return r.Reader.Read(p)
}
