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
	complaints    = words(`error err fail failed failure cannot can could unable invalid bad wrong missing unknown unexpected`)
	references    = words(`env: file: keyring: vault: op:// arn: ref+ secretref: projects/ sha256: sha512: md5: enc[ ssh- ecdsa-`)
	templates     = words(`${ $( {{ #{ %( %{ <% <? %s: \fi \fr \fb &lt; &#x3c;`)
	standIns      = words(`your_ your- yourp yourt yours youra insert_ insert- replace_ replace-`)
	directories   = words(`/etc/ /home/ /root/ /run/ /var/ /tmp/ /usr/ /opt/ /srv/ /mnt/ /dev/ /proc/ /users/ ~/ ./ ../ c:\ .\`)
	durationUnits = words(`ms s m h d`)
	extensions    = words(`.pem .key .crt .pub .json .txt .yaml .yml .p12 .pfx .jks .gpg .asc .env .conf`)
)

// isStandIn reports whether value only says where a secret is, or that one goes here.
func isStandIn(value string) bool {
	if value == "" || value == mask || templates.holdsPrefixOf(value) {
		return true
	}
	if len(value) > 256 {
		return false
	}
	inner := value[min(1, len(value)-1) : len(value)-1]
	switch first, last := value[0], value[len(value)-1]; {
	case !has(value, alnum):
		return isPrintableASCII(value) && len(value) < 6 || strings.Trim(value, "*.-#•●…") == ""
	case first == '$' && isVariable(value[1:]), first == '%' && last == '%' && only(inner, identifier):
		return true
	case first == '%' && len(value) <= 4, first == '\\' && len(value) <= 2: // %s, \n
		return true
	case first == '{' && last == '}' && (isCode(inner) || strings.HasSuffix(inner, "!r")): // an f-string's field
		return true
	case first == '<' && last == '>', first == '{' && last == '}', first == '[' && last == ']', first == '(' && last == ')':
		return only(inner, dotted|blank|plusSlash) && (len(inner) < 8 || !looksRandom(inner)) || strings.HasPrefix(inner, "|")
	case strings.Trim(value, "xX*.-_") == "", strings.HasSuffix(value, "...") && len(value) < 16, strings.HasSuffix(value, "…"):
		return true
	}
	return settings.holds(strings.TrimRight(value, ".,:;)")) || references.holdsPrefixOf(value) || isPath(value) || isVersion(value) || isDuration(value) ||
		standIns.holdsPrefixOf(value) && isWords(value) ||
		only(value, upper|digit|underscore) && strings.Contains(value, "_") && secretname.Matches(value)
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
	return directories.holdsPrefixOf(value) || extensions.holdsSuffixOf(value) && only(value, dotted|plusSlash) ||
		value[0] == '/' && only(value, dotted|plusSlash) && !looksRandom(value) && (strings.Count(value, "/") > 1 || only(value[1:], lower))
}

// isProse reports whether text is a sentence, such as the label of a password field.
func isProse(text string) bool {
	return len(text) <= 256 && has(text, blank) && !looksRandom(text) &&
		(strings.Contains(strings.ToLower(text), "password") || strings.Contains(text, "token") || strings.Contains(text, " key")) &&
		(proseWords.holdsWordOf(text) || is(text[0], upper)) && !has(text, digit)
}

// isCode reports whether text starts with an expression in a program rather than with a literal.
func isCode(text string) bool {
	text = strings.TrimLeft(ahead(text, 0, 256), "&*!@:([]")
	end := skip(text, 0, identifier|dot)
	name, rest := text[:end], text[end:]
	if typeNames.holds(name) && has(name, digit) {
		return true
	}
	if name == "" || is(name[0], digit) || len(name) >= 8 && oddness(name)*5 > len(name)*2 {
		return false
	}
	switch byteAt(rest, 0) {
	case '(', '[', '{', '<':
		_, afterCall, _ := strings.Cut(rest, ")")
		if is(byteAt(afterCall, 0), alnum) || strings.ContainsAny(rest[:skipUntil(rest, 0, blank|quote)], "@#^") {
			return false
		}
		return len(rest) == 1 || strings.ContainsAny(rest, ")]}>") && (isWords(name) || strings.Contains(name, ".") || len(name) > 3 && is(rest[1], quote|lower))
	case '-', ':', '?':
		return isWords(name) && (strings.HasPrefix(rest, "->") || strings.HasPrefix(rest, "::") || strings.HasPrefix(rest, "?."))
	case 0, ' ', ',', ';', ')', '}':
		owner, _, selects := strings.Cut(strings.TrimRight(name, "."), ".")
		return selects && (isWords(name) || len(owner) <= 2 && len(name) < 20 || isWords(owner) && !looksRandom(name) && !is(name[len(name)-1], digit))
	}
	return false
}

// isVersion accepts 1.2.3, ^4.0.0, ==0.7 and v2.1.0-rc1, which follow the names of packages such as jsonwebtoken.
func isVersion(text string) bool {
	text = strings.TrimLeft(text, "^~=<>v")
	number := text[:skip(text, 0, digit|dot)]
	return len(text) <= 24 && is(byteAt(number, 0), digit) && len(number) >= 3 && has(number, dot) &&
		(number == text || strings.Count(number, ".") == 2 && only(text, lower|digit|dot|dash|plusSlash|tilde))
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
