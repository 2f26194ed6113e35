package secretname

// isSecretKind lists the words that make a key, or several keys or tokens, secret.
func isSecretKind(word string) bool {
	switch word {
	case "access", "account", "activation", "admin", "api", "app", "application", "auth", "bearer",
		"client", "consumer",
		"crypt", "decryption", "deploy", "enc", "encrypt", "encryption", "hmac", "jwt", "licence", "license",
		"master", "preshared", "priv", "private", "recovery", "refresh", "secret", "service", "session",
		"shared", "sign", "signing", "subscription", "unseal":
		return true
	}
	return false
}

// isPlainKeyKind lists the keys that are public, or that index data or sit on a keyboard.
// A key of any other kind is taken for a vendor's, as in STRIPE_KEY.
func isPlainKeyKind(word string) bool {
	switch word {
	case "public", "pub", "publishable", "host", "gpg", "pgp", "site", "verify", "verification", "authorized",
		"primary", "foreign", "unique", "sort", "partition", "hash", "range", "row", "shard", "index", "group",
		"cache", "lookup", "map", "object", "s", "routing", "idempotency", "dedup", "lock", "parameter",
		"project", "issue", "config", "registry", "tag", "label", "topology", "message", "translation", "kms",
		"hot", "short", "shortcut", "meta", "prefix", "leader", "escape", "modifier", "websocket", "socket",
		"duplicate", "unknown", "missing", "invalid", "by", "for", "the", "next", "first", "last", "start", "end":
		return true
	}
	return false
}

// isPlainTokenKind lists the tokens of language models, parsers and paged listings.
func isPlainTokenKind(word string) bool {
	switch word {
	case "bos", "eos", "eot", "pad", "unk", "sep", "cls", "mask", "stop", "start", "end", "special", "per",
		"first", "last", "next", "prev", "page", "pagination", "continuation", "cancel", "cancellation",
		"idempotency", "unexpected", "public":
		return true
	}
	return false
}

// isPlainPassKind lists the passes of compilers, proxies and test runs.
func isPlainPassKind(word string) bool {
	switch word {
	case "first", "second", "single", "multi", "one", "two", "render", "forward", "backward", "compiler",
		"low", "high", "band", "by", "test", "tests", "fastcgi", "uwsgi", "grpc":
		return true
	}
	return false
}

// isPasswordOwner lists what is glued to "pass", "pwd" or "pw" in a password's name, unlike in "bypass".
func isPasswordOwner(word string) bool {
	switch word {
	case "admin", "auth", "bind", "db", "deststore", "ftp", "key", "mail", "mysql", "new", "pg", "proxy",
		"require", "root", "smtp", "srcstore", "ssh", "store", "user":
		return true
	}
	return false
}

// describes lists the words that turn a secret's name into the name of a fact about it.
func describes(word string) bool {
	switch word {
	case "file", "files", "filename", "path", "paths", "dir", "directory", "folder", "location", "sock", "socket",
		"fd", "stdin", "env", "var", "ref", "from", "source", "url", "uri", "endpoint", "host", "port", "server",
		"command", "cmd", "program", "helper", "provider", "backend", "store", "storage", "manager", "engine",
		"id", "ids", "name", "names", "arn", "alias", "label", "user", "username", "owner", "issuer", "audience",
		"type", "kind", "format", "encoding", "algorithm", "alg", "method", "mode", "scheme", "version", "region",
		"scope", "scopes", "header", "field", "param", "prefix", "suffix", "pattern", "regex", "fingerprint",
		"length", "len", "size", "bits", "count", "limit", "max", "min", "budget", "usage", "rate", "index",
		"ttl", "timeout", "lifetime", "expiry", "expires", "expiration", "expire", "expired", "age", "at", "time",
		"date", "days", "hours", "minutes", "seconds", "ms", "interval", "duration", "validity", "rotation",
		"enabled", "disabled", "required", "policy", "prompt", "hint", "status", "error", "missing", "invalid",
		"authentication", "encryption", "attempts", "retries", "permissions", "pub", "public":
		return true
	}
	return false
}

// startsSwitch lists the words that make a name a question or a count.
func startsSwitch(word string) bool {
	switch word {
	case "no", "has", "is", "use", "uses", "with", "without", "need", "needs", "require", "requires", "allow",
		"permit", "prohibit", "enable", "disable", "skip", "ask", "show", "hide", "automount", "max", "min", "num":
		return true
	}
	return false
}
