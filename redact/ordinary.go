package redact

import (
	"strings"

	"github.com/spark-remote/spark-remote/internal/secretname"
)

// This file tells the look-alikes from secrets: words, settings, references, paths and source code.

var (
	// settings are values that say something about a secret instead of being one.
	settings = words(`true false yes no on off none null nil undefined empty unset set enabled disabled required
		optional redacted hidden masked filtered omitted removed missing present provided configured unknown n/a
		auto always never prompt ask inherit read write include omit same-origin bearer ok string str`)
	typeNames = words(`string str strings text bytes byte int integer bool boolean any object char value values
		number float secretstr optional list array map dict token key secret password name path file arg`)
	// proseWords are too common in messages and manuals to be taken for a password.
	proseWords = words(`a an the is are was were be been has have had not no to of in on at for from with without by as
		and or but if when that this it its you your must should can cannot could may will does do did use used uses
		using option options flag flags argument parameter instead here below above please enter new old current
		required invalid incorrect wrong bad failed failure error expired changed unchanged updated reset
		denied missing empty too mismatch unable authentication successfully only specifies sets also so then which`)
	complaints  = words(`error err fail failed failure cannot can could unable invalid bad wrong missing unknown unexpected`)
	references  = words(`env: file: keyring: vault: op:// arn: ref+ secretref: projects/ sha256: sha512: md5: enc[ ssh- ecdsa-`)
	templates   = words(`${ $( {{ #{ %( %{ <% <?`)
	standIns    = words(`your_ your- yourp yourt yours youra insert_ insert- replace_ replace-`)
	directories = words(`/etc/ /home/ /root/ /run/ /var/ /tmp/ /usr/ /opt/ /srv/ /mnt/ /dev/ /proc/ /users/ ~/ ./ ../ c:\ .\`)
	extensions  = words(`.pem .key .crt .pub .json .txt .yaml .yml .p12 .pfx .jks .gpg .asc .env .conf`)
)

// oddness counts what words seldom do: switch between letters and digits, change case, or run out of vowels.
func oddness(text string) int {
	n, consonants := 0, 0
	for i := range len(text) {
		c, before := text[i], byteAt(text, i-1)
		switch {
		case is(c, digit) && is(before, letter), is(c, letter) && is(before, digit),
			is(c, upper) && is(before, lower), is(c, lower) && is(before, upper) && is(byteAt(text, i-2), upper):
			n++
		}
		if !is(c, letter) || oneOf(c|0x20, "aeiouy") {
			consonants = 0
		} else if consonants++; consonants > 3 {
			n++
		}
	}
	return n
}

// looksRandom reports whether text was more likely drawn at random than written.
func looksRandom(text string) bool {
	text = ahead(text, 0, 256)
	if len(text) >= 16 && only(text, hex|dash) && has(text, digit) && has(text, hexLetter) {
		return true
	}
	for i := skipUntil(text, 0, alnum); i < len(text); {
		end := skip(text, i, alnum)
		if end-i >= 20 && oddness(text[i:end])*10 >= (end-i)*3 {
			return true
		}
		i = skipUntil(text, end, alnum)
	}
	return text != "" && oddness(text)*10 >= len(text)*3
}

// isRandomToken reports whether text is long and random enough to be a machine-made secret.
func isRandomToken(text string) bool {
	return len(text) >= 16 && only(text, anyToken) && looksRandom(text)
}

// isOpaque is like isRandomToken, but spares hashes and UUIDs.
func isOpaque(text string) bool {
	return len(text) >= 20 && has(text, upper) && has(text, lower) && !strings.Contains(text, ".") && isRandomToken(text)
}

// isPlainWord accepts word, Word and WORD.
func isPlainWord(text string) bool {
	return text != "" && (only(text, upper) || is(text[0], letter) && only(text[1:], lower))
}

// isWords accepts a word, or words joined as in an identifier, a host name or a relative path.
func isWords(text string) bool {
	if isPlainWord(text) {
		return len(text) < 16 || !looksRandom(text)
	}
	return has(text, letter) && only(text, letter|underscore|dash|dot|plusSlash) && oddness(text)*4 <= len(text)
}

// isUnusual accepts what people choose as passwords, and rejects words, numbers and versions.
func isUnusual(text string) bool {
	text = strings.TrimRight(text, ".,:;!?)")
	return len(text) >= 6 && has(text, letter) && !isWords(text) && (has(text, digit) || only(text, letter) || strings.ContainsAny(text, "!@#$%^&*"))
}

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
	case first == '<' && last == '>', first == '{' && last == '}', first == '[' && last == ']', first == '(' && last == ')':
		return only(inner, dotted|blank|plusSlash) && (len(inner) < 8 || !looksRandom(inner)) || strings.HasPrefix(inner, "|")
	case strings.Trim(value, "xX*.-_") == "", strings.HasSuffix(value, "...") && len(value) < 16, strings.HasSuffix(value, "…"):
		return true
	}
	return settings.holds(strings.TrimRight(value, ".")) || references.holdsPrefixOf(value) || isPath(value) ||
		standIns.holdsPrefixOf(value) && isWords(value) ||
		only(value, upper|digit|underscore) && strings.Contains(value, "_") && secretname.Matches(value)
}

// isVariable judges the text after a dollar sign.
func isVariable(text string) bool {
	name := text[:skip(text, 0, identifier)]
	if rest := text[len(name):]; rest != "" && !oneOf(rest[0], "/:.[-\\") {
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
	if name == "" || is(name[0], digit) || len(name) >= 8 && oddness(name)*3 > len(name) {
		return false
	}
	switch byteAt(rest, 0) {
	case '(', '[', '{', '<':
		return len(rest) == 1 || strings.ContainsAny(rest, ")]}>") && (isWords(name) || strings.Contains(name, ".") || len(name) > 3 && is(rest[1], quote|lower))
	case '-', ':', '?':
		return strings.HasPrefix(rest, "->") || strings.HasPrefix(rest, "::") || strings.HasPrefix(rest, "?.")
	case 0, ' ', ',', ';', ')', '}':
		owner, _, selects := strings.Cut(strings.TrimRight(name, "."), ".")
		return selects && (isWords(name) || len(owner) <= 2 || isWords(owner) && !looksRandom(name) && !is(name[len(name)-1], digit))
	}
	return false
}
