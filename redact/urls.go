package redact

import "strings"

// webhookPaths are the starts of URLs whose remainder is all that a caller needs.
const webhookPaths = `hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/ hooks.slack.com/commands/
	discord.com/api/webhooks/ discord.com/api/v10/webhooks/ discordapp.com/api/webhooks/ webhook.office.com/webhookb2/ outlook.office.com/webhook/
	hooks.zapier.com/hooks/catch/ maker.ifttt.com/use/ /with/key/ /open-apis/bot/v2/hook/ hc-ping.com/
	events.pagerduty.com/integration/ netlify.com/build_hooks/ vercel.com/v1/integrations/deploy/
	/hooks/ /webhook/ /webhooks/ /services/T`

var signatureNames = words(`sig signature code ticket hmac`)

func findWebhook(s *scanner, at, after int) int {
	if strings.HasSuffix(s.line[:after], "/T") { // Slack's path on another host
		after--
	}
	end := skipToken(s.line, after, dotted|plusSlash)
	for byteAt(s.line, end) == '@' {
		end = skipToken(s.line, end+1, dotted|plusSlash)
	}
	path := s.line[after:end]
	if s.line[at] == '/' {
		// With no known host, it must be a URL that ends in something random, and no object's id.
		last := path[strings.LastIndexByte(path, '/')+1:]
		url := behind(s.line, at, 128)
		if !strings.Contains(url[strings.LastIndexByte(url, ' ')+1:], "://") || len(last) < 20 || isWords(last) || !looksRandom(last) && has(last, dash|underscore) || only(last, hex|dash) || strings.Contains(last, ".") {
			return end
		}
	} else if len(path) < 16 || !looksRandom(path) {
		return end
	}
	s.hide(after, end)
	return end
}

// findNamedWebhook hides the path of a URL that is called a webhook, if it ends in something random.
func findNamedWebhook(s *scanner, at, _ int) int {
	line := s.line
	nameEnd := skip(line, at, urlSafe)
	start, _, joined := separator(line, at, nameEnd)
	if start = skip(line, start, quote); !joined || !strings.HasPrefix(line[start:], "https://") {
		return nameEnd
	}
	host := skip(line, start+len("https://"), dotted)
	end := skipToken(line, host, dotted|plusSlash)
	if path := line[host:end]; path != "" && isRandomToken(path[strings.LastIndexByte(path, '/')+1:]) {
		s.hide(host+1, end)
	}
	return end
}

// findUserinfo hides the password in scheme://user:password@host, and a user name that is a token.
// People paste passwords unescaped, so one may hold @, / or # too.
func findUserinfo(s *scanner, _, after int) int {
	line := s.line
	colon, sign, path := -1, -1, -1
	i := after
	for ; i < len(line) && !oneOf(line[i], " \t\"`") && !strings.HasPrefix(line[i:], "://") && !strings.HasPrefix(line[i:], `:\/`); i++ {
		c := line[i]
		if c == ':' && colon < 0 && path < 0 {
			colon = i
		} else if c == '@' {
			sign = i
		} else if oneOf(c, "/?#,'") && (sign > colon || colon < 0 || c != '#' && isPort(line[colon+1:i])) && (path < 0 || sign >= 0) {
			break // past the host, or past a port
		} else if c == '/' && path < 0 {
			path = i
		}
	}
	if sign < 0 || byteAt(line, after) == '[' && !strings.HasPrefix(line[after:], mask) || strings.HasPrefix(line[sign:], "@sha256:") {
		return i
	}
	user := line[after:sign]
	if 0 <= colon && colon < sign {
		user = line[after:colon]
		if password := line[colon+1 : sign]; !isStandIn(password) && !isPasswordLabel(password) {
			s.hide(colon+1, sign)
		}
		if password := line[colon+1 : sign]; password != "" && password != "x-oauth-basic" {
			return i
		}
	}
	if len(user) >= 20 && isRandomToken(user) {
		s.hide(after, after+len(user))
	}
	return i
}

func isPort(text string) bool {
	return text != "" && len(text) <= 5 && only(text, digit)
}

// isPasswordLabel spares the user:PASSWORD of a manual, and GitHub's stand-in beside a token.
func isPasswordLabel(text string) bool {
	return text == "PASSWORD" || text == "PASS" || text == "TOKEN" || text == "x-oauth-basic"
}

// findQuerySecret hides the parameters whose names mean a secret only in a URL.
func findQuerySecret(s *scanner, at, _ int) int {
	line := s.line
	eq := skip(line, at+1, letter)
	start := at + 1
	if byteAt(line, eq) != '=' || !signatureNames.holds(line[start:eq]) {
		return eq
	}
	end := skipToken(line, eq+1, anyToken)
	if isRandomToken(line[eq+1 : end]) {
		s.hide(eq+1, end)
	}
	return end
}

// findMySQLAddress hides the password in user:password@tcp(host).
func findMySQLAddress(s *scanner, at, after int) int {
	text := behind(s.line, at, 256)
	text = text[strings.LastIndexAny(text, " \t\"`")+1:]
	if _, rest, ok := strings.Cut(text, "://"); ok {
		text = rest
	}
	if _, password, ok := strings.Cut(text, ":"); ok && !isStandIn(password) {
		s.hide(at-len(password), at)
	}
	return after
}

// findOracleLogin hides the password in user/password@service.
func findOracleLogin(s *scanner, _, after int) int {
	line := s.line
	for n := 0; n < 4 && byteAt(line, after) == '-'; n++ {
		after = skip(line, skip(line, after, urlSafe), blank)
	}
	slash := skip(line, after, identifier)
	if slash == after || byteAt(line, slash) != '/' {
		return slash
	}
	stop := skipUntil(line, slash, blank)
	end := stop
	if n := strings.LastIndexByte(line[slash:stop], '@'); n >= 0 {
		end = slash + n
	}
	if !isStandIn(line[slash+1 : end]) {
		s.hide(slash+1, end)
	}
	return stop
}

// findPgpass hides the last field of host:port:database:user:password.
func findPgpass(s *scanner, at, _ int) int {
	line := s.line
	end := skipUntil(line, at, blank)
	entry := line[strings.LastIndexAny(line[:at], " \t")+1:]
	if end < len(line) || len(entry) > 512 || strings.Index(entry, ":") != len(entry)-len(line[at:]) {
		return end
	}
	// In /etc/shadow and /etc/passwd the same place holds a number, or nothing.
	if f := strings.SplitN(entry, ":", 5); len(f) == 5 && !only(f[2], digit) && !only(f[3], digit) && len(f[4]) >= 4 && !only(f[2]+f[3], hex) && !isStandIn(f[4]) {
		s.hide(len(line)-len(f[4]), len(line))
	}
	return len(line)
}
