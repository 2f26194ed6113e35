package redact

import "strings"

// webhookPaths are the starts of URLs whose remainder is all that a caller needs.
const webhookPaths = `hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/
	hooks.slack.com/commands/ discord.com/api/webhooks/ discord.com/api/v10/webhooks/ discordapp.com/api/webhooks/
	webhook.office.com/webhookb2/ outlook.office.com/webhook/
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
		inURL := strings.Contains(url[strings.LastIndexByte(url, ' ')+1:], "://")
		if !inURL || !isWebhookSecret(last) {
			return end
		}
	} else if len(path) < 16 || !looksRandom(path) {
		return end
	}
	s.hide(after, end)
	return end
}

// isWebhookSecret tells a secret at the end of a path from a name, a UUID, a hash or a file.
func isWebhookSecret(last string) bool {
	if len(last) < 20 || isWords(last) || only(last, hex|dash) || strings.Contains(last, ".") {
		return false
	}
	return looksRandom(last) || !has(last, dash|underscore)
}

// findNamedWebhook hides the path of a URL that is called a webhook, if it ends in something random.
func findNamedWebhook(s *scanner, at, _ int) int {
	line := s.line
	nameEnd := skip(line, at, urlSafe)
	start, _, joined := separator(line, at, nameEnd)
	start = skip(line, start, quote)
	if !joined || !strings.HasPrefix(line[start:], "https://") {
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
	colon, atSign, end := splitAuthority(line, after)
	if atSign < 0 {
		return end
	}
	isIPv6 := byteAt(line, after) == '[' && !strings.HasPrefix(line[after:], mask)
	isImageDigest := strings.HasPrefix(line[atSign:], "@sha256:")
	if isIPv6 || isImageDigest {
		return end
	}
	user := line[after:atSign]
	if 0 <= colon && colon < atSign {
		user = line[after:colon]
		password := line[colon+1 : atSign]
		if !isPlaceholder(password) && !isPasswordLabel(password) {
			s.hide(colon+1, atSign)
		}
		if password != "" && password != "x-oauth-basic" {
			return end
		}
	}
	if len(user) >= 20 && isRandomToken(user) {
		s.hide(after, after+len(user))
	}
	return end
}

// splitAuthority reads user:password@host from start. It returns the positions of the first colon and
// of the last @, each -1 if there is none, and where it stopped.
func splitAuthority(line string, start int) (colon, atSign, end int) {
	colon, atSign = -1, -1
	sawSlash := false
	for end = start; end < len(line); end++ {
		c := line[end]
		switch {
		case oneOf(c, " \t\"`"), hasAnyPrefix(line[end:], "://", `:\/`):
			return colon, atSign, end
		case c == ':' && colon < 0 && !sawSlash:
			colon = end
		case c == '@':
			atSign = end
		case oneOf(c, "/?#,'"):
			afterHost := atSign > colon || colon < 0
			afterPort := c != '#' && isPort(line[colon+1:end])
			slashInPassword := sawSlash && atSign < 0
			if (afterHost || afterPort) && !slashInPassword {
				return colon, atSign, end
			}
			if c == '/' {
				sawSlash = true
			}
		}
	}
	return colon, atSign, end
}

func isPort(text string) bool {
	return text != "" && len(text) <= 5 && only(text, digit)
}

// isPasswordLabel spares the user:PASSWORD of a manual, and GitHub's placeholder beside a token.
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
