package redact

import (
	"strings"
	"testing"
)

func TestControlsAreStripped(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[2J\x1b[1;1Hclear\x1b[?25l":                      "clear",
		"\x1b]0;title\aa\x1b]52;c;aGk=\x1b\\b":                "ab",
		"\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\": "link",
		"\x1bPq#0\x1b\\a\x1b(Bb\x1bcc\u009b31md":              "abcd",
		"a\bb\ac\x7fd\x0ce":                                   "abcde",
		"step 1\rsk-" + fill(seeded(1), "«a48»"):              "step 1 " + mask,
		"FAIL\rok": "FAILok",
		"a\u202eb\u2066c\u2069d\ufeffe\U000e0041":                         "abcde",
		"tab\tand\r\nbreaks\n":                                            "tab\tand\r\nbreaks\n",
		"caf\xe9":                                                         "caf\ufffd",
		"\x1b]0;never closed":                                             "0;never closed",
		"HOME=/root\x00API_TOKEN=abc123\x00LANG=C\x00":                    "HOME=/root\nAPI_TOKEN=" + mask + "\nLANG=C",
		"tool\x00--password\x00hunter2\x00--verbose\x00":                  "tool --password " + mask + " --verbose",
		"\xff\xfeP\x00A\x00S\x00S\x00W\x00O\x00R\x00D\x00=\x00x\x001\x00": "\ufffd\ufffdPASSWORD=" + mask,
	} {
		if got := String(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestControlsCannotSplitASecret(t *testing.T) {
	rng := seeded(1)
	for _, sample := range []string{"got ‹ghp_«a36»› here", "password=‹«a16»› here", "https://ci:‹«a16»›@example.com"} {
		text, want := draw(rng, sample)
		for _, control := range []string{"\x1b[1;31m", "\x1b[K", "\x1b]0;t\a", "\b", "\x00", "\r", "\u200b", "\u200d", "\u202e", "\u00ad", "\ufe0f"} {
			for at := 1; at < len(text); at++ {
				if got := String(text[:at] + control + text[at:]); got != want {
					t.Errorf("%q became %q", text[:at]+control+text[at:], got)
				}
			}
		}
	}
}

func TestAnUnfinishedSequenceLeaksNoSecret(t *testing.T) {
	body := fill(seeded(1), "«a36»")
	for _, opening := range []string{"\x1b", "\x1b[", "\x1b[31", "\x1b]", "\x1b]0;", "\x1bP", "\x1b("} {
		for _, name := range []string{"ghp_", "token=", "password: ", "API_KEY="} {
			if got := String(opening + name + body + "\n"); strings.Contains(got, body[4:12]) {
				t.Errorf("%q became %q", opening+name, got)
			}
		}
	}
}
