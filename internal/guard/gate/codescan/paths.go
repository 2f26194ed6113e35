package codescan

import "strings"

const (
	maxPathDepth = 8
	twoPaths     = "copy copy2 copyfile copytree move rename replace link symlink copyFile cp"
)

// opened notes the paths in the call whose bracket is at i.
func (s *scan) opened(function string, use Use, i int) {
	if !s.is(i, "(") {
		s.UnknownPath = true // the function is handed on
		return
	}
	if s.is(i+1, ")") || s.is(i+1, "0") {
		return
	}
	last := strings.TrimSuffix(function[strings.LastIndex(function, ".")+1:], "Sync")
	s.UnknownPath = s.UnknownPath || last == "chdir" // it moves every relative path
	file, next, known := s.path(i+1, 0)
	if last == "Path" {
		file, next, known = s.joined(i, 0)
		file, next, known = s.appended(file, next, known, 0)
		use = s.pathMethod(next)
	} else if last == "open" && s.is(next, ",") {
		use = max(use, s.openMode(next))
	}
	s.file(file, use, known)
	if isOneOf(twoPaths, last) {
		s.file(file, Reads, known)
		file, _, known = s.path(next+1, 0)
		s.file(file, Replaces, known)
	}
}

func (s *scan) file(path string, use Use, known bool) {
	s.UnknownPath = s.UnknownPath || !known
	if known {
		s.Files = append(s.Files, File{path, use})
	}
}

// openMode looks at the arguments that follow a path.
func (s *scan) openMode(i int) Use {
	for end := i + 16; i < end && !s.is(i, ")"); i++ {
		isPositional := s.is(i, ",") && !s.is(i+2, "=")
		isModeKeyword := s.is(i, "=") && s.is(i-1, "mode")
		if isPositional || isModeKeyword {
			switch mode := s.at(i + 1); {
			case mode.kind == literal && strings.Contains(mode.text, "w"):
				return Replaces
			case mode.kind != literal || strings.ContainsAny(mode.text, "ax+"):
				return Writes
			}
		}
	}
	return Reads
}

// pathMethod is what the method after a pathlib.Path does. A path that is kept for later may be written.
func (s *scan) pathMethod(i int) Use {
	for s.is(i, ")") {
		i++
	}
	switch method := s.at(i + 1).text; {
	case !s.is(i, "."):
	case isOneOf("exists is_file is_dir stat iterdir glob rglob name suffix stem", method):
		return Looks
	case isOneOf("read_text read_bytes", method):
		return Reads
	case isOneOf("write_text write_bytes unlink", method):
		return Replaces
	}
	return Writes
}

// path reads an expression that spells a path out: literals, constants and the home folder, joined.
func (s *scan) path(i, depth int) (file string, next int, known bool) {
	file, next, known = s.term(i, depth)
	file, next, known = s.appended(file, next, known, depth)
	return file, next, known && s.at(next).kind == symbol && strings.Contains(",);\n", s.at(next).text)
}

func (s *scan) appended(file string, next int, known bool, depth int) (string, int, bool) {
	for terms := 0; known && (s.is(next, "+") || s.is(next, "/")); terms++ {
		var more string
		divides := s.is(next, "/")
		more, next, known = s.term(next+1, depth)
		if divides {
			file = join(file, more)
		} else {
			file += more
		}
		known = known && terms < 16
	}
	return file, next, known
}

func (s *scan) term(i, depth int) (file string, next int, known bool) {
	t := s.at(i)
	if t.kind != name || depth > maxPathDepth {
		return t.text, i + 1, t.kind == literal && len(t.text) < 4096
	}
	full, next := s.dotted(i)
	switch start := s.constants[full]; {
	case covers(s.home, full) && s.is(next, "("):
		return "~", next + 2, true
	case isOneOf("pathlib.Path.cwd os.getcwd process.cwd", full) && s.is(next, "("):
		return ".", next + 2, true
	case isOneOf("os.environ.HOME process.env.HOME", full):
		return "~", next, true
	case covers(s.pathBuilders, full) && s.is(next, "("):
		return s.joined(next, depth+1)
	case start > 0 && depth == 0:
		file, _, known = s.path(start, maxPathDepth-1)
	}
	return file, next, known
}

// joined reads the arguments of the call whose bracket is at i as the parts of one path.
func (s *scan) joined(i, depth int) (file string, next int, known bool) {
	known = true
	for parts := 0; known && !s.is(i, ")"); parts++ {
		var part string
		part, i, known = s.path(i+1, depth)
		file, known = join(file, part), known && parts < 8
	}
	return file, i + 1, known
}

func join(folder, name string) string {
	if folder == "" || strings.HasPrefix(name, "/") {
		return name
	}
	return folder + "/" + name
}
