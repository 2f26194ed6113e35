package redact

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/secretname"
)

// nameStems are the anchors of findNamed. Every name that secretname knows holds one of them.
const nameStems = "pass pwd _pw .pw -pw dbpw rootpw bindpw secret token key auth cred _pat -pat .pat psk phrase " +
	"mnemonic cookie dockerconfigjson sess _sid .sid salt pepper seed jwt assertion"

// A threshold is how much a value must look like a secret, given how surely its name says that it is one.
type threshold uint8

const (
	notSecret        threshold = iota
	wantOpaque                 // key, session: random, and neither a hash nor a UUID
	wantRandom                 // stripe_key, auth: long and random
	wantPasswordLike           // STRIPE_KEY, pass: more than words or a number
	wantLiteral                // token, secret: any literal, but not a word of running text
	wantAnything               // password, api_key: a plain word too
)

var (
	// encodingSuffixes say how a secret is written, and so change nothing at the end of its name.
	// Digits are dropped first, so b and base stand for b64 and base64.
	encodingSuffixes = words(`value string data b base hex hash plain plaintext raw confirmation`)
	passwordNames    = words(`password passwd passphrase pass pwd pw passcode psk secret mnemonic phrase`)
	keyNames         = words(`apikey secretkey accesskey privatekey privkey masterkey encryptionkey signingkey
		accountkey authkey activationkey licensekey presharedkey sharedkey`)
	cryptoInputs = words(`salt pepper seed jwt assertion`)
	principals   = words(`user account role`)
	sessionNames = words(`session sessionid sessid connectsid`)
)

// thresholdOf grades a name.
func thresholdOf(name string) threshold {
	joined := strings.Map(lowerLetter, name)
	switch joined {
	case "key":
		return wantOpaque
	case "auth", "jwt":
		return wantRandom
	case "pwd", "pass", "passwd":
		return wantPasswordLike
	case "secret":
		return wantLiteral
	case "accesskey":
		if !has(name, dash|underscore) && isPlainWord(name) { // HTML's keyboard shortcut
			return wantPasswordLike
		}
	case "cookie", "setcookie": // findCookies deals with lists of them
		return wantOpaque
	case "masterauth":
		return wantAnything
	}
	if !secretname.Matches(name) {
		if cryptoInputs.holdsSuffixOf(joined) {
			return wantRandom
		}
		if sessionNames.holdsSuffixOf(joined) {
			switch {
			case strings.HasSuffix(joined, "sid"),
				strings.EqualFold(name, "sessionid"),
				strings.EqualFold(name, "jsessionid"):
				return wantRandom
			}
			return wantOpaque
		}
		return notSecret
	}
	for _, suffix := range encodingSuffixes() {
		joined = strings.TrimSuffix(joined, suffix)
	}
	switch {
	case passwordNames.holdsSuffixOf(joined), keyNames.holdsSuffixOf(joined):
		return wantAnything
	case strings.HasSuffix(joined, "token"):
		return wantLiteral
	case !has(name, lower):
		return wantPasswordLike
	case strings.Contains(name, "."):
		return wantRandom
	case strings.Contains(joined, "password"), strings.Contains(joined, "credential"):
		return wantPasswordLike
	}
	return wantRandom
}

// lowerLetter drops all but letters.
func lowerLetter(r rune) rune {
	if is(byte(r), letter) {
		return r | 0x20
	}
	return -1
}
