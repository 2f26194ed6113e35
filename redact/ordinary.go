package redact

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/secretname"
)

// This file tells the look-alikes from secrets: words, settings, references, paths and source code.

var (
	// settings say something about a secret instead of being one. An architecture follows a package's name.
	settings = words(`true false yes no on off none null nil undefined empty unset set enabled disabled required
		optional redacted hidden masked filtered omitted removed missing present provided configured unknown n/a
		auto always never prompt ask inherit read write include omit same-origin bearer ok string str
		amd64 arm64 armhf i386 ppc64el s390x riscv64 x86_64 aarch64`)
	typeNames = words(`string str strings text bytes byte int integer bool boolean any object char value values
		number float secretstr optional list array map dict token key secret password name path file arg
		uint8 uint16 uint32 uint64 int32 int64`)
	// proseWords are too common in messages and manuals to be taken for a password.
	proseWords = words(`a an the is are was were be been has have had not no to of in on at for from with without by as
		and or but if when that this it its you your must should can cannot could may will does do did use used uses
		using option options flag flags argument parameter instead here below above please enter new old current
		required invalid incorrect wrong bad failed failure error expired changed unchanged updated reset
		denied missing empty too mismatch unable authentication successfully only specifies sets also so then which`)
	errorWords = words(`error err fail failed failure cannot can could unable invalid bad wrong missing unknown
		unexpected`)
	references = words(`env: file: keyring: vault: op:// arn: ref+ secretref: projects/ sha256: sha512: md5: enc[
		ssh- ecdsa-`)
	templates    = words(`${ $( {{ #{ %( %{ <% <? %s: \fi \fr \fb &lt; &#x3c;`)
	placeholders = words(`your_ your- yourp yourt yours youra insert_ insert- replace_ replace-`)
	directories  = words(`/etc/ /home/ /root/ /run/ /var/ /tmp/ /usr/ /opt/ /srv/ /mnt/ /dev/ /proc/ /users/
		~/ ./ ../ c:\ .\`)
	durationUnits = words(`ms s m h d`)
	extensions    = words(`.pem .key .crt .pub .json .txt .yaml .yml .p12 .pfx .jks .gpg .asc .env .conf`)
)

// isPlaceholder reports whether value only says where a secret is, or that one goes here.
func isPlaceholder(value string) bool {
	if value == "" || value == mask || templates.holdsPrefixOf(value) {
		return true
	}
	if len(value) > 256 {
		return false
	}
	if !has(value, alnum) {
		isShortPunctuation := len(value) < 6 && isPrintableASCII(value)
		return isShortPunctuation || strings.Trim(value, "*.-#•●…") == ""
	}
	inner := value[min(1, len(value)-1) : len(value)-1]
	switch first, last := value[0], value[len(value)-1]; {
	case first == '$' && isVariable(value[1:]), first == '%' && last == '%' && only(inner, identifier):
		return true
	case first == '%' && len(value) <= 4, first == '\\' && len(value) <= 2: // %s, \n
		return true
	case first == '{' && last == '}' && (isCode(inner) || strings.HasSuffix(inner, "!r")): // an f-string's field
		return true
	case isBracketPair(first, last):
		return strings.HasPrefix(inner, "|") || isLabel(inner)
	case isMasked(value), settings.holds(strings.TrimRight(value, ".,:;)")), references.holdsPrefixOf(value):
		return true
	case isPath(value), isVersion(value), isDuration(value):
		return true
	case placeholders.holdsPrefixOf(value) && isWords(value):
		return true
	}
	// The name of a secret's variable, such as DB_PASSWORD.
	return only(value, upper|digit|underscore) && strings.Contains(value, "_") && secretname.Matches(value)
}

func isBracketPair(first, last byte) bool {
	n := strings.IndexByte("<{[(", first)
	return n >= 0 && last == ">}])"[n]
}

// isLabel judges the text in brackets, as in <your token>.
func isLabel(text string) bool {
	return only(text, dotted|blank|plusSlash) && (len(text) < 8 || !looksRandom(text))
}

// isMasked accepts a value that was crossed out or cut short already.
func isMasked(value string) bool {
	isCutShort := strings.HasSuffix(value, "…") || (strings.HasSuffix(value, "...") && len(value) < 16)
	return isCutShort || strings.Trim(value, "xX*.-_") == ""
}

// isVariable judges the text after a dollar sign.
func isVariable(text string) bool {
	name := text[:skip(text, 0, identifier)]
	if rest := text[len(name):]; rest != "" && !oneOf(rest[0], "/:.[-\\") {
		return false
	}
	if strings.ContainsAny(text, "!^&*#+") {
		return false
	}
	return name != "" && (only(name, upper|digit|underscore) || isWords(name))
}

func isPath(value string) bool {
	if directories.holdsPrefixOf(value) {
		return true
	}
	if !only(value, dotted|plusSlash) {
		return false
	}
	if extensions.holdsSuffixOf(value) {
		return true
	}
	if value[0] != '/' || looksRandom(value) {
		return false
	}
	return strings.Count(value, "/") > 1 || only(value[1:], lower)
}

// isProse reports whether text is a sentence, such as the label of a password field.
func isProse(text string) bool {
	if len(text) > 256 || !has(text, blank) || has(text, digit) || looksRandom(text) {
		return false
	}
	mentionsSecret := strings.Contains(strings.ToLower(text), "password") ||
		strings.Contains(text, "token") ||
		strings.Contains(text, " key")
	return mentionsSecret && (proseWords.holdsWordOf(text) || is(text[0], upper))
}

// isVersion accepts 1.2.3, ^4.0.0, ==0.7 and v2.1.0-rc1, which follow the names of packages such as jsonwebtoken.
func isVersion(text string) bool {
	text = strings.TrimLeft(text, "^~=<>v")
	number := text[:skip(text, 0, digit|dot)]
	if len(text) > 24 || len(number) < 3 || !is(number[0], digit) || !has(number, dot) {
		return false
	}
	if number == text {
		return true
	}
	return strings.Count(number, ".") == 2 && only(text, lower|digit|dot|dash|plusSlash|tilde)
}

// isHexNumber accepts a constant such as 0x7f, but nothing as long as a key.
func isHexNumber(text string) bool {
	digits, ok := strings.CutPrefix(strings.TrimPrefix(text, "-"), "0x")
	return ok && len(digits) <= 16 && only(digits, hex)
}

func isDuration(text string) bool {
	n := skip(text, 0, digit|dot)
	return 0 < n && n <= 6 && durationUnits.holds(text[n:])
}
