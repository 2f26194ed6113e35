package proxycommand

import (
	"slices"
	"strings"
	"testing"
)

func TestAPasswordIsHiddenHoweverItsToolTakesIt(t *testing.T) {
	for _, command := range []string{
		"socat|-|PROXY:proxy:%h:%p,proxyport=1,proxyauth=me:quince",
		"socat|-|SOCKS5:proxy:%h:%p,socksuser=me,sockspass=a,quince",
		"ncat|--proxy|proxy:3128|--proxy-auth|me:quince|%h|%p",
		"ncat|--proxy-auth=me:quince",
		"proxytunnel|-p|proxy:3128|-P|me:quince|-d|%h:%p",
		"proxytunnel|-Pme:quince",
		"proxytunnel|-H|Proxy-Authorization: Basic quince",
		"curl|--proxy-user|me:quince",
		"connect|-H|me:quince@proxy:3128|%h|%p",
		"tunnel|--url=https://me:quince@proxy",
		"cloudflared|access|ssh|--service-token-secret|quince",
		"sshpass|-p|quince|ssh|-W|%h:%p|gate",
		"/usr/bin/sshpass|-pquince|ssh",
		"env|HTTP_PROXY_PASSWORD=quince|connect",
		"sh|-c|ncat --proxy-auth me:quince %h %p",
		"sh|-c|sshpass -p 'a quince' ssh gate",
	} {
		shown, hidden := Mask(strings.Split(command, "|"))
		if strings.Contains(strings.Join(shown, " "), "quince") || !strings.Contains(strings.Join(hidden, " "), "quince") {
			t.Errorf("%s: showed %q, hid %q", command, shown, hidden)
		}
	}
}

func TestACommandWithNoPasswordIsShownWhole(t *testing.T) {
	for _, command := range []string{
		"nc -X connect -x proxy:3128 %h %p",
		"cloudflared access ssh --hostname %h",
		"aws ssm start-session --target %h --parameters portNumber=%p",
		"ssh -p 2222 -W %h:%p ssh://me@gate:22",
		"proxytunnel -p proxy:3128 -d %h:%p",
		"tsh proxy ssh --cluster=main %r@%h:%p",
		"corkscrew proxy 3128 %h %p /home/me/.corkscrew-auth",
	} {
		if shown, hidden := Mask(strings.Fields(command)); !slices.Equal(shown, strings.Fields(command)) || hidden != nil {
			t.Errorf("%s: showed %q", command, shown)
		}
	}
}
