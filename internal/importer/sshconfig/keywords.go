package sshconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/nearest"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
)

// readKeywords bear on where a connection goes, and as whom.
var readKeywords = []string{
	"host", "match", "include", "ignoreunknown", "hostname", "user", "port", "proxyjump", "proxycommand",
	"identityfile", "identityagent", "certificatefile", "hostkeyalias", "tag",
	"canonicalizehostname", "canonicaldomains", "canonicalizemaxdots",
	"identitiesonly", "revokedhostkeys", "refuseconnection", "proxyusefdpass", "connecttimeout",
}

// uncopied are the keywords that may decide whether ssh gets in, and that a target has no key for.
var uncopied = map[string]string{
	"addressfamily": "AddressFamily", "bindaddress": "BindAddress", "bindinterface": "BindInterface",
	"ciphers": "Ciphers", "macs": "MACs", "kexalgorithms": "KexAlgorithms", "hostkeyalgorithms": "HostKeyAlgorithms",
	"gssapiauthentication": "GSSAPIAuthentication", "hostbasedauthentication": "HostbasedAuthentication",
	"pkcs11provider": "PKCS11Provider", "securitykeyprovider": "SecurityKeyProvider",
	"knownhostscommand":  "KnownHostsCommand",
	"verifyhostkeydns":   "VerifyHostKeyDNS",
	"requiredrsasize":    "RequiredRSASize",
	"userknownhostsfile": "UserKnownHostsFile", "globalknownhostsfile": "GlobalKnownHostsFile",
}

// otherKeywords are the rest, of OpenSSH and of Debian's, Red Hat's and Apple's builds.
const otherKeywords = ` addkeystoagent addressfamily batchmode bindaddress bindinterface ` +
	`canonicalizefallbacklocal canonicalizepermittedcnames casignaturealgorithms ` +
	`challengeresponseauthentication channeltimeout checkhostip cipher ciphers clearallforwardings compression ` +
	`compressionlevel connectionattempts controlmaster controlpath controlpersist dynamicforward ` +
	`enableescapecommandline enablesshkeysign escapechar exitonforwardfailure fingerprinthash ` +
	`forkafterauthentication forwardagent forwardx11 forwardx11timeout forwardx11trusted gatewayports ` +
	`globalknownhostsfile hashknownhosts hostbasedacceptedalgorithms hostbasedauthentication hostbasedkeytypes ` +
	`hostkeyalgorithms ipqos kbdinteractiveauthentication kbdinteractivedevices keepalive kexalgorithms ` +
	`knownhostscommand localcommand localforward loglevel logverbose macs nohostauthenticationforlocalhost ` +
	`numberofpasswordprompts obscurekeystroketiming passwordauthentication permitlocalcommand permitremoteopen ` +
	`pkcs11provider preferredauthentications protocol pubkeyacceptedalgorithms pubkeyacceptedkeytypes ` +
	`pubkeyauthentication rekeylimit remotecommand remoteforward requesttty requiredrsasize ` +
	`rhostsrsaauthentication rsaauthentication securitykeyprovider sendenv serveralivecountmax ` +
	`serveraliveinterval sessiontype setenv stdinnull streamlocalbindmask streamlocalbindunlink ` +
	`stricthostkeychecking syslogfacility tcpkeepalive tunnel tunneldevice updatehostkeys usekeychain ` +
	`useprivilegedport userknownhostsfile useroaming verifyhostkeydns versionaddendum visualhostkey ` +
	`warnweakcrypto xauthlocation `

func isKeyword(word string) bool {
	return slices.Contains(readKeywords, word) || strings.HasPrefix(word, "gssapi") ||
		strings.Contains(otherKeywords, " "+word+" ")
}

// unknown refuses what may be a slip for a keyword that matters. Any other word
// could be a newer OpenSSH's, so it only earns a note.
func (p *parser) unknown(keyword string, place textfile.Place) error {
	if matchesList(strings.Split(p.ignored, ","), keyword) && keyword != "" {
		return nil
	}
	if keyword == "" || len(keyword) > 64 || strings.Trim(keyword, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return place.Errorf("the line does not start with an ssh_config keyword and a plain space")
	}
	if meant, close := nearest.To(keyword, readKeywords); close {
		return place.Errorf("unknown keyword %q; the nearest known one is %q", keyword, meant)
	}
	p.Notes = append(p.Notes, fmt.Sprintf("%s: unknown keyword %q was passed over", place, keyword))
	return nil
}
