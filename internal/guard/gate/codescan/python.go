package codescan

import (
	"regexp"
	"strings"
	"sync"
)

var python = language{
	spawns: `subprocess pty pexpect commands popen2 sh plumbum webbrowser posix nt _posixsubprocess os.system
		os.popen os.exec* os.spawn* os.fork* os.posix_spawn* os.startfile os.kill* os.setuid
		asyncio.create_subprocess* asyncio.subprocess platform.popen get_ipython`,
	evaluates: `eval exec compile execfile __import__ breakpoint importlib.import_module importlib.util
		importlib.machinery importlib.__import__ imp runpy code pdb timeit pickle.load* pickle.Unpickler marshal
		shelve dill ctypes cffi yaml.unsafe_load pkgutil.resolve_name pydoc.locate types.FunctionType
		types.CodeType`,
	reflects: `getattr setattr delattr globals locals vars builtins __builtins__ __loader__ __spec__ sys.modules
		sys._getframe gc.get_* inspect operator.attrgetter operator.methodcaller os.path.expandvars`,
	anywhere: `__subclasses__ __globals__ __builtins__ __bases__ __base__ __mro__ __getattribute__ __code__
		__closure__ __dict__ __self__ __import__ __loader__ f_globals f_builtins gi_frame tb_frame os _os sys _sys
		subprocess`,
	sockets: "socket _socket socketserver telnetlib asyncio.open_connection asyncio.start_server",
	connects: `ssl requests httpx aiohttp urllib3 urllib2 urllib.request urllib.urlopen http.client http.server
		httplib ftplib smtplib imaplib poplib xmlrpc logging.handlers.SocketHandler logging.handlers.HTTPHandler
		paramiko fabric websocket websockets pycurl boto3 grpc psycopg psycopg2 pymysql pymongo redis`,
	environment: "os.environ os.environb",
	getters:     "os.getenv os.getenvb",
	home:        "pathlib.Path.home",
	bare:        "os sys shutil",
	implies: map[string]string{
		"dotenv.dotenv_values": ".env", "netrc.netrc": "~/.netrc", "keyring.get_password": "~/.local/share/keyrings",
	},
	pathBuilders: "os.path.join os.path.expanduser os.path.abspath pathlib.Path str",
	files: map[Use]string{
		Looks: "os.listdir os.scandir os.walk os.stat os.path.exists os.path.isfile os.path.isdir " +
			"os.path.getsize glob.glob glob.iglob os.chdir",
		Reads: "open io.open io.FileIO codecs.open gzip.open tarfile.open fileinput.input " +
			"linecache.getline pandas.read_* numpy.load*",
		Replaces: "os.remove os.unlink os.truncate",
		Writes: `os.open os.rmdir os.rename os.replace os.mkdir os.makedirs os.chmod os.chown
			os.link os.symlink shutil.copy* shutil.move shutil.make_archive shutil.unpack_archive
			sqlite3.connect zipfile.ZipFile`,
		Removes: "shutil.rmtree os.removedirs",
	},
}

// A program may declare an encoding in which its text means something else.
var encoding = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\A(?:.*\n)?[ \t]*#.*coding[:=]\s*([\w.-]+)`)
})

// Python scans a Python program.
func Python(source string) Findings {
	tokens, readable := tokenize(source, true)
	s := newScan(&python, tokens, readable)
	if strings.Contains(source, "coding") {
		declared := encoding().FindStringSubmatch(source)
		if declared != nil && !isOneOf("utf-8 utf8 ascii latin-1", strings.ToLower(declared[1])) {
			s.Unreadable = true
		}
	}
	// Imports come first, since a function may use a name that is imported below it.
	imports := map[int]int{}
	for i := 0; i < len(tokens); i++ {
		if s.is(i, "import") || s.is(i, "from") {
			imports[i] = s.pythonImport(i)
			i = imports[i] - 1
		}
	}
	for i := 0; i < len(tokens); i++ {
		switch end, isImport := imports[i]; {
		case isImport:
			i = end - 1
		case tokens[i].kind == name:
			s.pythonName(i)
		case s.is(i-1, "\n") && (s.is(i, "!") || s.is(i, "%")): // a notebook's way to run a command
			s.Spawns = true
		case tokens[i].kind == literal && s.is(i-1, "/") && s.importsPathlib:
			// It extends a path that was kept for later.
			s.file(tokens[i].text, Reads, true)
		}
	}
	s.statements()
	return s.Findings
}

// pythonAttribute judges a name after a dot, whatever it is taken from.
func (s *scan) pythonAttribute(i int) {
	attribute := s.at(i).text
	s.Reflects = s.Reflects || isOneOf(s.anywhere, attribute)
	// These lead a pathlib.Path somewhere that its constructor did not say.
	if s.importsPathlib && isOneOf("parent parents joinpath with_name with_segments", attribute) {
		s.UnknownPath = true
	}
	if !s.is(i+1, "(") || s.at(i+2).kind != literal {
		return
	}
	// In most libraries, a method with such a name takes a path.
	switch {
	case isOneOf("read load from_file", attribute):
		s.file(s.at(i+2).text, Reads, true)
	case isOneOf(writingMethods, attribute):
		s.file(s.at(i+2).text, Writes, true)
	}
}

func (s *scan) pythonName(i int) {
	if s.is(i-1, ".") {
		s.pythonAttribute(i)
		return
	}
	isKeywordArgument := s.is(i+1, "=") && (s.is(i-1, "(") || s.is(i-1, ","))
	if s.is(i-1, "def") || isKeywordArgument {
		return
	}
	// A module matters only once it is imported: code and requests are common names for variables.
	if _, imported := s.aliases[s.at(i).text]; !imported && !isOneOf(pythonBuiltins, s.at(i).text) {
		return
	}
	full, next := s.dotted(i)
	switch {
	case isOneOf("pathlib.Path pathlib.PosixPath", full) && (s.is(next, "(") || s.is(i-1, "=")):
		s.opened("pathlib.Path", Writes, next)
	case full == "pathlib.Path.home":
		file, _, known := s.appended("~", next+2, true, 0)
		s.file(file, Reads, known)
	case full == "os.environ" && s.is(i-1, "in") && s.at(i-2).kind == literal: // only whether it is set
	default:
		s.used(full, next)
	}
}

// Modules such as os are here since a notebook's cell may use what an earlier one imported.
const pythonBuiltins = `eval exec compile execfile __import__ breakpoint getattr setattr delattr globals locals
	vars __builtins__ __loader__ __spec__ open get_ipython os sys shutil subprocess socket`

// pythonImport reads the statement at i, and returns the index after it.
func (s *scan) pythonImport(i int) int {
	prefix := ""
	if s.is(i, "from") {
		module, next := s.members(s.at(i+1).text, i+2)
		if !s.is(next, "import") {
			return i + 1 // yield from, or a relative import
		}
		prefix, i = module+".", next
		s.named(module)
	}
	for i++; s.is(i, "(") || s.is(i, ","); {
		i++
	}
	for s.at(i).kind == name || s.is(i, "*") {
		imported, next := s.members(s.at(i).text, i+1)
		local, real := s.at(i).text, prefix+s.at(i).text
		if s.is(next, "as") {
			local, real, next = s.at(next+1).text, prefix+imported, next+2
		}
		s.named(prefix + imported)
		importsReflection := prefix != "" && isOneOf(s.anywhere, imported)
		s.Reflects = s.Reflects || s.hidesName(local, real) || importsReflection
		s.aliases[local] = real
		s.importsPathlib = s.importsPathlib || covers("pathlib", real)
		i = next
		if !s.is(i, ",") {
			break
		}
		i++
	}
	return i
}

// hidesName is true of an import after which a name that matters could mean either of two things.
func (s *scan) hidesName(local, real string) bool {
	if old, bound := s.aliases[local]; bound && old != real && local != "*" {
		return true
	}
	if local == "*" {
		return isOneOf("os sys shutil io pathlib importlib asyncio pickle urllib http", strings.TrimSuffix(real, ".*"))
	}
	return isOneOf(pythonBuiltins, local) && real != local && real != "io.open"
}

// writingMethods write to the path that is their first argument.
const writingMethods = "save savefig to_csv to_json to_excel to_parquet to_pickle " +
	"extractall rename symlink_to hardlink_to"
