package programs

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

var download = word{Text: shellscan.Hole, Fetched: true}

func isURL(text string) bool {
	scheme, _, ok := strings.Cut(text, "://")
	return ok && scheme != "" && !strings.ContainsAny(scheme, " /=\n")
}

// remoteFile reads [user@]host:path.
func remoteFile(text string) (host, file string, remote bool) {
	end := max(0, strings.Index(text, "]:"))
	colon := strings.Index(text[end:], ":")
	if colon < 0 || end+colon < 2 || strings.Contains(text[:end+colon], "/") {
		return "", "", false
	}
	return text[:end+colon], text[end+colon+1:], true
}

// Fetch gives the effects of a request for a URL.
func Fetch(address, method string, at Place) Effects {
	r := &reader{Place: at}
	sends := method != "" && !listed("GET HEAD", strings.ToUpper(method))
	r.meetsIf(deletesData(address, method, ""), rules.DeleteData)
	r.url(shellscan.Literal(address), shellscan.Literal(at.Dir), sends)
	return r.Effects
}

func (c call) fetch(address word, sends bool) { c.url(address, c.cmd.Dir, sends) }

var ports = map[string]string{
	"http":      "80",
	"ws":        "80",
	"https":     "443",
	"wss":       "443",
	"ssh":       "22",
	"git+ssh":   "22",
	"git+https": "443",
	"git":       "9418",
	"ftp":       "21",
}

func (r *reader) url(address, dir word, sends bool) {
	scheme, rest, explicit := strings.Cut(address.Text, "://")
	if file, ok := strings.CutPrefix(strings.ToLower(address.Text), "file:"); ok {
		name, err := url.PathUnescape(address.Text[len(address.Text)-len(file):])
		r.meetsIf(err != nil || strings.ContainsAny(name, "{[?#"), rules.UnknownPath)
		r.access(Mention, address.With("/"+strings.TrimLeft(strings.TrimPrefix(name, "//localhost"), "/")), dir)
		r.meetsIf(sends, rules.UnknownPath)
		return
	}
	if !explicit || !isURL(address.Text) {
		scheme, rest = "http", address.Text
	}
	authority := rest[:strings.IndexAny(rest+"/", "/?#")]
	if strings.Contains(authority, `\`) { // clients disagree on where such a host ends
		r.meets(rules.NetworkOff)
	}
	// A path that is built at run time can carry anything out.
	r.connect(address.With(authority), ports[strings.ToLower(scheme)], sends || !address.Bounded())
}

// connect takes [user@]host[:port].
func (r *reader) connect(authority word, port string, sends bool) {
	host := authority.Text[strings.LastIndex(authority.Text, "@")+1:]
	if host == shellscan.Hole {
		r.meets(rules.UnnamedHost)
		return
	}
	if name, given, err := net.SplitHostPort(host); err == nil {
		host, port = name, given
	}
	sends = sends || !authority.Bounded()
	r.Connections = append(r.Connections, Connection{Host: strings.Trim(host, "[]"), Port: port, Sends: sends})
}

func (c call) curl() word {
	data := "-d --data --data-raw --data-ascii --data-binary --data-urlencode --json " +
		"-F --form --form-string --url-query"
	u := usage{
		text: data + ` -H --header -X --request -o --output --url -A --user-agent -e --referer -u --user -m
			--max-time --connect-timeout --retry --retry-delay -w --write-out -r --range -C --max-redirs --proto
			--limit-rate`,
		read:  "-T --upload-file -b --cookie --cacert -E --cert --key --netrc-file",
		write: "-D --dump-header -c --cookie-jar --trace --trace-ascii --stderr --output-dir",
		runs: "-K --config -x --proxy --preproxy --socks4 --socks5 --socks5-hostname --resolve --connect-to " +
			"--unix-socket --abstract-unix-socket --doh-url --variable",
	}
	l := u.parse(c.args)
	u.apply(c, l)
	c.meetsIf(l.has("-n --netrc"), rules.CredentialRead)
	values := l.values(data + " -H --header -A --user-agent -e --referer -u --user -w --write-out")
	for _, value := range values {
		at := strings.IndexAny(value.Text, "@<")
		namesFile := at >= 0 && !strings.ContainsAny(value.Text[:at], ` {:"`)
		if namesFile {
			name, _, _ := strings.Cut(value.Text[at+1:], ";")
			c.touch(Read, value.With(name))
		}
	}
	hasBody := l.has(data + " -T --upload-file")
	sends := hasBody || !shellscan.Join(values, "").Bounded() || changesState(l.values("-X --request"))
	addresses := append(l.operands, l.values("--url")...)
	c.judgeDeletes(addresses, l.values("-X --request"), l.values(data))
	return c.transfer(addresses, l.values("-o --output"), l.has("-O --remote-name --remote-name-all"), sends)
}

func (c call) judgeDeletes(addresses, methods, bodies []word) {
	method, body := firstText(methods[max(0, len(methods)-1):]), shellscan.Join(bodies, " ").Text
	for _, address := range addresses {
		c.spend(len(body))
		c.meetsIf(!c.overBudget() && deletesData(address.Text, method, body), rules.DeleteData)
	}
}

func changesState(methods []word) bool {
	return slices.ContainsFunc(methods, func(method word) bool {
		return !listed("GET HEAD OPTIONS", strings.ToUpper(method.Text))
	})
}

func (c call) wget() word {
	u := usage{
		text: "-O --output-document --post-data --body-data --method --header -U " +
			"--user-agent -T --timeout -t --tries -l",
		chdir: "-P --directory-prefix",
		read:  "--post-file --body-file --load-cookies",
		write: "-o -a --output-file --save-cookies",
		runs:  "-e --execute --config -i --input-file --use-askpass",
	}
	l := u.parse(c.args)
	inside, files := u.apply(c, l), l.values("-O --output-document")
	if len(files) > 0 {
		inside = c
	}
	sends := l.has("--post-data --post-file --body-data --body-file") || changesState(l.values("--method"))
	c.judgeDeletes(l.operands, l.values("--method"), l.values("--post-data --body-data"))
	return inside.transfer(l.operands, files, len(files) == 0 && !l.has("--spider"), sends)
}

// transfer notes a client's requests and where it saves the answers: in files, or under the names that they have.
func (c call) transfer(addresses, files []word, keepsName, sends bool) word {
	for _, address := range addresses {
		c.fetch(address, sends)
		if keepsName {
			files = append(files, address.With(path.Base(address.Text[:strings.IndexAny(address.Text+"?", "?#")])))
		}
	}
	for _, file := range files {
		if file.Text != "-" {
			c.loses(Overwritten, file)
			c.put(file.In(c.cmd.Dir), download)
		}
	}
	return download
}

// httpClient follows the clients whose options are not known, so it can't tell a request from an upload.
func (c call) httpClient() word {
	c.meets(rules.UnnamedHost)
	for _, operand := range (usage{}).parse(c.args).operands {
		if _, file, uploads := strings.Cut(operand.Text, "@"); uploads && !isURL(operand.Text) {
			c.touch(Read, operand.With(file))
		} else if strings.ContainsAny(operand.Text, ".:") {
			c.fetch(operand, len(c.args) > 1)
		}
	}
	return download
}

// The key of -i is used, and never shown.
var sshUsage = usage{text: "-p -P -l -W -c -m -b -L -R -D -i", runs: "-o -F -J -S -E", ordered: true}

func (c call) remoteSession() word {
	u := usage{text: "-p -w -q -s -i"}
	if strings.Contains(c.name, "ssh") || c.name == "sftp" {
		u = sshUsage
	}
	l := u.parse(c.args)
	u.apply(c, l)
	c.meets(rules.RemoteService)
	if len(l.operands) == 0 || (!u.ordered && l.has("-l")) {
		return download
	}
	port := cmp.Or(firstText(l.values("-p -P")), "22")
	if !u.ordered && len(l.operands) > 1 {
		port = l.operands[1].Text
	}
	c.connect(l.operands[0], port, c.cmd.Stdin.Text != "")
	return download
}

func (c call) remoteCopy() word {
	u := usage{text: "-P -c -l -i", runs: sshUsage.runs}
	if c.name == "rsync" {
		u = usage{
			text:  "--exclude --include --chmod",
			read:  "--exclude-from --password-file",
			write: "--log-file --backup-dir --write-batch",
			runs:  "-e -M --remote-option --rsh --rsync-path --files-from --daemon",
		}
	}
	l := u.parse(c.args)
	u.apply(c, l)
	port, movesFiles := cmp.Or(firstText(l.values("-P")), "22"), l.has("--remove-source-files")
	sweep := Sweep{Filters: without(l.values("--exclude"))}
	if c.name == "rsync" {
		sweep.Exclusion = "--exclude=%s"
	}
	for i, operand := range l.operands {
		isTarget := i == len(l.operands)-1 && i > 0
		switch host, _, remote := remoteFile(operand.Text); {
		case isURL(operand.Text):
			c.fetch(operand, isTarget)
		case remote:
			c.connect(operand.With(host), port, isTarget)
		case isTarget:
			c.touch(Write, operand)
			c.meetsIf(strings.Contains(shellscan.Join(l.values("--chmod"), "").Text, "s"), rules.GrantPrivilege)
			if slices.ContainsFunc(l.options, func(o option) bool { return strings.HasPrefix(o.name, "--del") }) {
				c.touch(Remove, operand)
			}
			for _, source := range l.operands[:i] {
				c.touch(Write, operand.With(operand.Text+"/"+path.Base(source.Text)))
				into := c.isFolder(operand) && !strings.HasSuffix(source.Text, "/")
				c.lands(Loss{Path: operand, Into: into, KeepsTarget: l.has("-n --dry-run")}, []word{source})
			}
		case movesFiles:
			c.touch(Read, operand)
			c.touch(Remove, operand)
		default:
			c.touch(Read, operand)
			c.sweeps(sweep, operand)
		}
	}
	return download
}

func (c call) lookUp() word {
	operands := usage{text: "-c -W -w -i -t -p -s -m"}.parse(c.args).operands
	c.meetsIf(len(operands) == 0, rules.UnnamedHost)
	for _, host := range operands {
		if !strings.HasPrefix(host.Text, "+") {
			c.connect(host, "443", !host.Known())
		}
	}
	return download
}

func (c call) openssl() word {
	u := usage{
		operands: Read,
		single:   true,
		text:     "-connect -subj -addext",
		read:     "-in -key -inkey",
		write:    "-out -keyout",
		runs:     "-engine -provider -config",
	}
	l := u.parse(c.args)
	switch firstText(l.operands) {
	case "s_server":
		c.meets(rules.Serve)
	case "s_client", "s_time", "ocsp":
		for _, host := range append(l.values("-connect"), l.operands[1:]...) {
			c.connect(host, "443", c.cmd.Stdin.Text != "")
		}
		c.meets(rules.UnnamedHost)
		return download
	}
	return u.follow(c)
}
