package redact

import "strings"

// A finder looks around an anchor at line[at:after] and hides what it finds. It returns the position
// before which its rule need not run again. To stay linear it must either look a bounded distance,
// or return a position past what it read.
type finder func(s *scanner, at, after int) (resume int)

// A rule is one family of secrets.
type rule struct {
	family    string
	anchors   []string // each at least three bytes
	exactCase bool
	find      finder
}

const (
	queryAnchors = "?sig &sig ;sig 6sig -signature= ?code= &code= ?ticket= &ticket= ?hmac= &hmac="
	// keyOpenings are the first characters of private keys in base64: DER, OpenSSH, and a whole PEM file.
	keyOpenings = "MII MIG MIH MHc MHQ MC4 MEE b3BlbnNzaC1rZXktdjE LS0tLS1CRUdJTi"
)

var (
	oracleAnchors        = []string{"jdbc:oracle:thin:", "jdbc:oracle:oci:", "sqlplus "}
	stdinPasswordAnchors = []string{"chpasswd", "--password-stdin", "passwd --stdin", "--with-token"}
	soleArgumentAnchors  = []string{"::add-mask::", "vault login ", "vault operator unseal ", "ConvertTo-SecureString "}
)

// rules returns the table. Change Version with it. Provider tokens are listed in tokens.go,
// and programs that take a password in commands.go.
func rules() []rule {
	const anyCase, exact = false, true
	list := strings.Fields
	table := []rule{
		{"secret-named key, flag or element", list(nameStems), anyCase, findNamed},
		{"authorization header", list("authorization"), anyCase, findAuthorization},
		{"bearer or basic credential", []string{"bearer ", "basic "}, anyCase, findScheme},
		{"cookie header", list("cookie"), anyCase, findCookies},
		{"URL credentials", list(`:// :\/\/ :\\/`), exact, findUserinfo},
		{"signed or authorizing query", list(queryAnchors), anyCase, findQuerySecret},
		{"webhook URL", list(webhookPaths), exact, findWebhook},
		{"URL named as a webhook", list("webhook"), anyCase, findNamedWebhook},
		{"proxy with no scheme", list("_proxy="), anyCase, findUserinfo},
		{"Go MySQL connection string", list("@tcp( @unix("), exact, findMySQLAddress},
		{"Oracle connection string", oracleAnchors, exact, findOracleLogin},
		{"pgpass line", list(":5432: :5433: :6432: :*:"), exact, findPgpass},
		{"netrc entry", []string{"machine ", "default login "}, exact, findNetrc},
		{"SQL password", []string{"identified by ", "identified with "}, anyCase, findSQLPassword},
		{"password piped to a program", stdinPasswordAnchors, exact, findPiped},
		{"password given to sudo", []string{"sudo "}, exact, findSudoInput},
		{"k3s token", list("::server: ::node:"), exact, findK3sToken},
		{"secret as the only argument", soleArgumentAnchors, exact, findArgument},
		{"user and password as a pair", list("auth=( Auth("), exact, findLoginPair},
		{"private key, from its first line", []string{"-BEGIN ", "- BEGIN "}, exact, findKeyStart},
		{"private key, from its last line", []string{"-END ", "- END "}, exact, findKeyEnd},
		{"private key with no armour", list(keyOpenings), exact, findBareKey},
		{"PuTTY private key", []string{"Private-Lines: ", "Private-MAC: "}, exact, findPuTTY},
		{"Kubernetes Secret", list("piVersion Secret"), exact, findManifest}, // "api" is too common to start an anchor
		{"JSON web key", list(`"d": "p": "q": "dp": "dq": "qi": "k": "d\":`), exact, findKeyParameter},
		{"JSON web token", list("eyJ"), exact, findJWT},
		{"Telegram bot token", list(":AA"), exact, findTelegram},
		{"Telegram bot token in a URL", list("/bot"), exact, findTelegramPath},
		{"Discord bot token", discordPrefixes(), exact, findDiscord},
		{"Airtable token", list("pat"), exact, findAirtable},
		{"Mailchimp key", list("-us"), exact, findMailchimp},
	}
	for _, t := range tokens {
		table = append(table, rule{t.family, list(t.prefixes), exact, t.find})
	}
	for _, c := range commands {
		table = append(table, rule{c.programs, list(c.programs), exact, c.find})
	}
	return table
}
