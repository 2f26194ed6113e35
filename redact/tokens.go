package redact

import (
	"encoding/base64"
	"strconv"
	"strings"
)

// A token is a provider's format: a fixed prefix, then at least so many characters of an alphabet.
// The lengths are below the real ones where the prefix is telling, so that a token cut short is hidden too.
type token struct {
	family   string
	prefixes string
	body     alphabet
	min      int
	fit      fit
}

// A fit says what else must hold before text is taken for a token.
type fit int

const (
	anywhere  fit = iota // the prefix is telling even when glued to other text
	wordStart            // the prefix must start a word
	unwordy              // and the body must not read as words
	exactly              // the token must be a whole word of just that length
	within               // the "prefix" is a mark inside the token
)

var tokens = []token{
	// Code hosting and CI.
	{"GitHub", "ghp_ gho_ ghu_ ghs_ ghr_", alnum, 16, anywhere},
	{"GitHub fine-grained", "github_pat_", identifier, 22, anywhere},
	{"GitLab", "glpat- gldt- glrt- glrtr- glptt- glcbt- glft- glimt- gloas- glsoat- glffct- glagent- glwt- GR1348941", dotted, 18, anywhere},
	{"Atlassian and Bitbucket", "ATATT3 ATCTT3 ATBB BBDC-", urlSafe | base64Text, 28, unwordy},
	{"CircleCI and Buildkite", "CCIPAT_ CCIPRJ_ bkua_ bkct_", identifier, 30, anywhere},
	{"Sourcegraph and Sonar", "sgp_ sqp_ squ_ sqa_", hex | underscore, 40, wordStart},
	{"Terraform Cloud", ".atlasv1.", urlSafe, 40, within},
	{"Pulumi", "pul-", hex, 40, wordStart},

	// Package registries.
	{"npm", "npm_", alnum, 30, anywhere},
	{"PyPI", "pypi-Ag", urlSafe, 30, anywhere},
	{"RubyGems and Clojars", "rubygems_ CLOJARS_", hex, 40, anywhere},
	{"Docker Hub", "dckr_pat_ dckr_oat_", urlSafe, 20, anywhere},
	{"Docker Swarm", "SWMTKN-1- SWMKEY-1-", urlSafe | plusSlash, 30, anywhere},
	{"NuGet", "oy2", lower | digit, 43, exactly},
	{"crates.io", "cio", alnum, 32, exactly},
	{"JFrog", "AKCp cmVmdGtu", alnum, 50, wordStart},

	// Clouds and hosting.
	{"AWS access key", "AKIA ASIA ABIA ACCA", upper | digit, 16, exactly},
	{"AWS session and Bedrock", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz ABSK bedrock-api-key-", base64Text | percent, 60, wordStart},
	{"Google API key", "AIza", urlSafe, 30, wordStart},
	{"Google OAuth", "ya29. GOCSPX-", dotted, 20, anywhere},
	{"Google refresh token", "1//0", urlSafe, 40, wordStart},
	{"Firebase messaging", ":APA91b", urlSafe, 100, within},
	{"Entra client secret", "7Q~ 8Q~", dotted | tilde, 30, within},
	{"Azure", "JQQJ99", base64Text | urlSafe, 14, within},
	{"Alibaba", "LTAI", alnum, 12, unwordy},
	{"Tencent", "AKID", alnum, 32, exactly},
	{"DigitalOcean", "dop_v1_ doo_v1_ dor_v1_", alnum, 32, anywhere},
	{"Cloudflare and Grafana, as JSON", "eyJhIjoi eyJrIjoi", base64Text, 60, wordStart},
	{"Cloudflare", "cfut_ cfat_ cfk_", alnum, 40, wordStart},
	{"Heroku", "HRKU-", urlSafe, 30, anywhere},
	{"Fly.io", "fo1_ fm1a_ fm1r_ fm2_", urlSafe | base64Text, 40, unwordy},
	{"Netlify, Vercel and Render", "nfp_ nfc_ nfo_ vcp_ vca_ vck_ rnd_", alnum, 24, unwordy},
	{"Tailscale", "tskey-", urlSafe, 20, unwordy},
	{"Databricks", "dapi", hex, 32, wordStart},
	{"Supabase and Neon", "sbp_ sb_secret_ napi_ npg_", urlSafe, 24, unwordy},
	{"PlanetScale", "pscale_tkn_ pscale_pw_ pscale_oauth_", dotted | equals, 24, anywhere},

	// Secret stores.
	{"Vault", "hvs. hvb. hvr.", urlSafe, 20, unwordy},
	{"Doppler", "dp.pt. dp.st. dp.sa. dp.ct. dp.scim. dp.audit.", dotted, 36, wordStart},
	{"1Password", "ops_eyJ", base64Text | urlSafe, 40, anywhere},
	{"age", "AGE-SECRET-KEY-1 AGE-SECRET-KEY-PQ-1", alnum, 20, anywhere},

	// Models and compute.
	{"Modal", "ak- as- wk- ws-", alnum, 20, wordStart},
	{"OpenAI and Anthropic", "sk-proj- sk-svcacct- sk-admin- sk-ant- sk-or-v1-", urlSafe, 20, wordStart},
	{"OpenAI, older, and its imitators", "sk-", urlSafe, 20, unwordy},
	{"OpenAI's imitators, in one piece", "sk- sk_", alnum, 32, wordStart},
	{"Hugging Face", "hf_", alnum, 30, anywhere},
	{"Hugging Face, older", "i_org_", alnum, 30, within},
	{"Hugging Face, cut short or OAuth", "hf_", dotted, 16, unwordy},
	{"Groq, xAI, Perplexity, Cerebras, Replicate, RunPod", "gsk_ xai- pplx- csk- r8_ rpa_", alnum, 30, wordStart},
	{"NVIDIA, Together, Tavily, Fireworks, E2B", "nvapi- tgp_v1_ tvly- fw_ e2b_", urlSafe, 24, unwordy},
	{"LangSmith, Pinecone, Weights & Biases", "lsv2_pt_ lsv2_sk_ pcsk_ wandb_v1_", identifier, 30, anywhere},

	// Chat, mail and work tools.
	{"Slack", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxo- xoxc- xoxd- xoxe- xoxe.xox xapp-", urlSafe | percent, 16, unwordy},
	{"Twilio", "SK0 SK1 SK2 SK3 SK4 SK5 SK6 SK7 SK8 SK9 SKa SKb SKc SKd SKe SKf", hex, 31, exactly},
	{"SendGrid", "SG.", dotted, 40, unwordy},
	{"Mailgun", "key-", lower | digit, 32, exactly},
	{"Brevo", "xkeysib- xsmtpsib-", urlSafe, 40, anywhere},
	{"Resend", "re_", identifier, 30, unwordy},
	{"Meta", "EAA", alnum, 80, unwordy},
	{"X", "AAAAAAAAAAAAAAAAAAAAA", alnum | percent, 70, unwordy},
	{"Notion, Linear, Figma", "ntn_ lin_api_ lin_oauth_ figd_", urlSafe, 32, unwordy},
	{"Notion, older", "secret_", alnum, 43, exactly},
	{"Postman, HubSpot, Dropbox", "PMAK- pat-na1- pat-eu1- sl.u. sl.B", urlSafe, 32, unwordy},

	// Monitoring.
	{"Grafana", "glc_ glsa_", identifier | base64Text, 32, unwordy},
	{"Sentry", "sntrys_ sntryu_", identifier | base64Text, 32, anywhere},
	{"New Relic", "NRAK- NRII- NRAA-", urlSafe, 24, anywhere},
	{"Dynatrace and PostHog", "dt0c01. phx_", alnum | dot, 40, wordStart},

	// Payments.
	{"Stripe", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", alnum, 16, anywhere},
	{"Webhook signing secret", "whsec_", base64Text, 20, anywhere},
	{"Square", "sq0atp- sq0csp- sq0csb-", urlSafe, 20, anywhere},
	{"Square, newer", "EAAA", urlSafe, 60, exactly},
	{"Shopify", "shpat_ shpca_ shppa_ shpss_", alnum, 30, anywhere},
	{"Braintree", "access_token$production$ access_token$sandbox$", alnum | dollar, 30, anywhere},
	{"Razorpay and Flutterwave", "rzp_live_ FLWSECK- FLWSECK_TEST-", urlSafe, 14, anywhere},

	// Password hashes, which can be cracked at leisure.
	{"crypt", "$1$ $5$ $6$ $7$ $y$ $gy$ $2a$ $2b$ $2x$ $2y$ $apr1$", base64Text | dot | dollar, 22, anywhere},
	{"Argon2", "$argon2", base64Text | dollar | comma, 30, anywhere},
	{"PBKDF2 and LDAP", "pbkdf2_sha256$ $pbkdf2 $scrypt$ {SSHA} {SHA} {SSHA512}", base64Text | dotted | dollar | comma, 24, anywhere},
}

func (t token) find(s *scanner, at, after int) int {
	line := s.line
	if t.fit != anywhere && t.fit != within && !startsWord(line, at) {
		return after
	}
	end := skipToken(line, after, t.body)
	body := line[after:end]
	switch {
	case len(body) < t.min:
		return after
	case t.fit == unwordy && !looksRandom(body),
		t.fit == exactly && (len(body) != t.min || is(byteAt(line, end), alnum) || isWords(body) && has(body, lower)):
		// Another token may start further on in this run, but do not read a long run again for each.
		return max(after, end-256)
	case t.fit == within:
		at = skipBack(line, at, t.body&^equals)
	}
	s.hide(at, end)
	return end
}

// skipToken returns the end of a token's body. A byte that was not UTF-8 does not end it,
// and a full stop after it is not part of it.
func skipToken(line string, start int, body alphabet) int {
	const damaged = "\ufffd"
	end := skip(line, start, body)
	for strings.HasPrefix(line[end:], damaged) && is(byteAt(line, end+len(damaged)), body) {
		end = skip(line, end+len(damaged), body)
	}
	if end > start && body&dollar == 0 && line[end-1] == '.' {
		end--
	}
	return end
}

// startsWord reports whether line[at] starts a word, counting \n, \u003d, %20 and what is left
// of a quoted colour code as the separators that they stand for.
func startsWord(line string, at int) bool {
	c := byteAt(line, at-1)
	return !is(c, alnum) || byteAt(line, at-2) == '\\' || byteAt(line, at-3) == '%' ||
		byteAt(line, at-4) == '\\' && line[at-3] == 'x' || byteAt(line, at-6) == '\\' && line[at-5] == 'u' ||
		c == 'm' && at >= 3 && is(line[at-2], digit) && strings.Contains(behind(line, at, 8), "[")
}

func findJWT(s *scanner, at, after int) int {
	line := s.line
	header := skip(line, after, urlSafe|equals)
	if header-at < 12 || byteAt(line, header) != '.' {
		return header
	}
	end := skipToken(line, header, dotted|equals)
	if end-header > 16 {
		s.hide(at, end)
	}
	return end
}

func findTelegram(s *scanner, at, after int) int {
	start, end := skipBack(s.line, at, digit), skipToken(s.line, after, urlSafe)
	if at-start >= 6 && end-after >= 28 {
		s.hide(start, end)
	}
	return end
}

func findTelegramPath(s *scanner, _, after int) int {
	colon := skip(s.line, after, digit)
	if byteAt(s.line, colon) != ':' {
		return colon
	}
	return findTelegram(s, colon, colon+1)
}

// discordPrefixes returns how a token can start: its first part is the bot's decimal id in base64.
func discordPrefixes() []string {
	var prefixes []string
	for n := 10; n < 100; n++ {
		prefixes = append(prefixes, base64.RawStdEncoding.EncodeToString([]byte(strconv.Itoa(n))))
	}
	return prefixes
}

func findDiscord(s *scanner, at, after int) int {
	id := at + skip(ahead(s.line, at, 32), 0, alnum)
	if id-at < 23 || byteAt(s.line, id) != '.' || byteAt(s.line, id+7) != '.' {
		return after
	}
	end := skipToken(s.line, id, dotted)
	if end-id >= 8+27 {
		s.hide(at, end)
	}
	return end
}

func findMailchimp(s *scanner, at, after int) int {
	start, end := skipBack(s.line, at, hex), skip(s.line, after, digit)
	if at-start == 32 && end > after && !is(byteAt(s.line, end), alnum) {
		s.hide(start, end)
	}
	return end
}

func findAirtable(s *scanner, at, after int) int {
	const idLen, secretLen = 14, 64
	text := ahead(s.line, after, idLen+1+secretLen)
	if len(text) == idLen+1+secretLen && text[idLen] == '.' && only(text[:idLen], alnum) && only(text[idLen+1:], hex) {
		s.hide(at, after+len(text))
	}
	return after
}
