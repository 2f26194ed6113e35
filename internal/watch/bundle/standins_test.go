package bundle

import (
	"regexp"
	"testing"
)

func TestNoPartOfANameOrAnAddressIsLeft(t *testing.T) {
	d := newDisguise("key")
	d.learn("host", "db.us-east.acme.systems")
	d.learn("user", "al")
	for text, want := range map[string]string{
		"at DB.us-east.acme.systems:22.":       "at X:22.",
		"::ffff:10.20.30.40 and ip-10.0.0.1":   "X and ip-X",
		"from 2001:db8:77::5: denied":          "from X: denied",
		"[::1]:22, [::]:80, 0.0.0.0:80":        "[X]:22, [::]:80, 0.0.0.0:80",
		"al@10.0.0.1, bo@laptop and also al":   "X@X, X@X and also X",
		"shop.example.co.uk in targets/a.toml": "X in targets/a.toml",
		"aes128-gcm@openssh.com at 03:17:02":   "aes128-gcm@openssh.com at 03:17:02",
	} {
		if got := regexp.MustCompile(`(host|user|loopback)-[0-9a-f]{8}`).ReplaceAllString(d.apply(text), "X"); got != want {
			t.Errorf("%s became %s", text, got)
		}
	}
}
