// Package redact strips terminal controls from text and hides the secrets in it.
//
// Call [String] for text in hand and [NewWriter] for a stream; both give the same output, however the
// stream is split. A secret is found by its shape (a provider's token, a private key), by its context
// (a secret-named key, a flag, a header, a URL) or by its value, when the caller knows it. The whole
// secret becomes "[REDACTED]", and the name beside it stays. Other text comes through byte for byte,
// less escape sequences, control codes and invisible formatting. Invalid UTF-8 becomes U+FFFD.
//
// Redaction guards against accidents. It does not see a secret that has no known shape, name or value,
// or one that was encoded, but for a known value in base64.
// Later versions may hide more or less; [Version] says which rules ran.
package redact

// Version names the rule table. It changes whenever the same input may give different output.
const Version = "3"

// mask stands in for every secret, whatever its kind or length.
const mask = "[REDACTED]"

// String returns text without terminal controls, and with its secrets and the known values hidden.
// Known values shorter than six bytes are ignored.
func String(text string, known ...string) string {
	s := newStream(known)
	s.out = make([]byte, 0, len(text))
	s.write(text)
	s.finish()
	if string(s.out) == text {
		return text
	}
	return string(s.out)
}
