package declared

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/wildcard"
)

// offers is judged from the handshake that has already happened, so it asks nothing and costs no login.
type offers struct{ pattern string }

func readOffers(value string, keys *reader) assertion {
	keys.require(!strings.ContainsAny(value, ", \t\n[]|"), "ssh_offers",
		`is %q, but must be one name, in which only * and ? are special, such as "*-cbc"`, value)
	return offers{value}
}

func (o offers) value() string         { return o.pattern }
func (o offers) questions() []question { return nil }

func (o offers) judge(a *answers) finding {
	result := look(fault.OnTarget(
		"sudo sshd -T | grep -iE '^(kexalgorithms|hostkeyalgorithms|ciphers|macs|.*authentication) '"))
	result.byClient = true
	if len(a.Offers) == 0 {
		return result.couldNotLook("the server's offer was not seen")
	}
	var fitting []string
	for _, name := range a.Offers {
		if wildcard.Match(strings.ToLower(o.pattern), strings.ToLower(name)) {
			fitting = append(fitting, name)
		}
	}
	if len(fitting) == 0 {
		return result.is(missing, "the server offers nothing that fits")
	}
	return result.is(present, "the server offers %s", few(fitting))
}
