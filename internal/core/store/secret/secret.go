// Package secret keeps passphrases and tokens in the operating system's keyring.
//
// Every call ends in bounded time. A keyring that is absent, locked or stalled
// gives an error with the code keyring_unavailable, which says which it is.
// Nothing is contacted until a function is called, and no bus is ever started.
package secret

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/zalando/go-keyring"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/names"
	"github.com/spark-remote/spark-remote/report"
)

const (
	service = "spark-remote"
	// The library can't list, so one more item holds the names, one a line.
	// Its own name is not a valid one, which keeps it out of users' reach.
	indexItem   = "(index)"
	indexHeader = "version 1"

	maxNameBytes = 128
	// MaxValueBytes is the longest value. macOS and Windows take less, and say so.
	MaxValueBytes = 64 << 10
)

// PassphraseName is where the passphrase of a target's SSH key is kept.
func PassphraseName(target string) string { return "passphrase." + target }

// CheckName refuses what can't be a secret's name. The error never repeats the
// name, since a common slip is to type the value in its place.
func CheckName(name string) error {
	valid := name != "" && len(name) <= maxNameBytes && name[0] != '-' && name[0] != '.' &&
		!strings.ContainsFunc(name, func(r rune) bool {
			return !names.IsAlnum(r) && !strings.ContainsRune("._-", r)
		})
	if valid {
		return nil
	}
	return fault.New(report.Usage, fault.Ours("secret set --help"),
		"a secret's name is 1 to %d of A-Z a-z 0-9 . _ -, such as HF_TOKEN or passphrase.web; "+
			"its value comes from the terminal or stdin", maxNameBytes)
}

// Get returns a secret. One that was never set is not an error.
func Get(ctx context.Context, name string) (value string, found bool, err error) {
	if err := CheckName(name); err != nil {
		return "", false, err
	}
	value, err = bounded(ctx, func() (string, error) { return keyring.Get(service, name) })
	if errors.Is(err, keyring.ErrNotFound) {
		return "", false, nil
	}
	return value, err == nil, err
}

// Check refuses a name or a value that Set would. It repeats neither.
func Check(name, value string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	var problem string
	switch {
	case value == "":
		problem = "the value is empty"
	case len(value) > MaxValueBytes:
		problem = fmt.Sprintf("the value is longer than %d KiB", MaxValueBytes>>10)
	case strings.ContainsRune(value, 0) || !utf8.ValidString(value):
		problem = "the value is not UTF-8 text"
	case strings.HasPrefix(name, "passphrase.") && strings.Contains(value, "\n"):
		problem = "a passphrase is one line, and a private key is never stored"
	default:
		return nil
	}
	return fault.New(report.Usage, fault.Ours("secret set %s", name), "%s; nothing was stored", problem)
}

// Set stores or replaces a secret. Callers that may run side by side must hold
// a lock around Set and Remove, or List can miss a name.
func Set(ctx context.Context, name, value string) error {
	if err := Check(name, value); err != nil {
		return err
	}
	names, err := readIndex(ctx)
	if err != nil {
		return err
	}
	// The index goes first: a name without a value is harmless, the reverse is a hidden secret.
	if !slices.Contains(names, name) {
		if err := writeIndex(ctx, append(names, name)); err != nil {
			return err
		}
	}
	return put(ctx, name, value)
}

// Remove deletes a secret. One that is not there is no error.
func Remove(ctx context.Context, name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	names, err := readIndex(ctx)
	if err != nil {
		return err
	}
	if err := drop(ctx, name); err != nil {
		return err
	}
	return writeIndex(ctx, slices.DeleteFunc(names, func(listed string) bool { return listed == name }))
}

// List returns the names of the stored secrets, sorted.
func List(ctx context.Context) ([]string, error) {
	names, err := readIndex(ctx)
	if err != nil {
		return nil, err
	}
	// Other programs can delete items, so the index alone may say too much.
	stored := []string{}
	for _, name := range names {
		_, found, err := Get(ctx, name)
		if err != nil {
			return nil, err
		}
		if found {
			stored = append(stored, name)
		}
	}
	slices.Sort(stored)
	return stored, nil
}

func readIndex(ctx context.Context) ([]string, error) {
	text, err := bounded(ctx, func() (string, error) { return keyring.Get(service, indexItem) })
	if errors.Is(err, keyring.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	header, names, _ := strings.Cut(text, "\n")
	if header != indexHeader {
		return nil, fault.New(report.KeyringUnavailable, fault.Ours("version"),
			"the keyring's item %s of %s is damaged or from a newer spark-remote; upgrade, or delete that item",
			indexItem, service)
	}
	return slices.DeleteFunc(strings.Fields(names), func(name string) bool { return CheckName(name) != nil }), nil
}

func writeIndex(ctx context.Context, names []string) error {
	if len(names) > 0 {
		return putIndex(ctx, names)
	}
	return drop(ctx, indexItem)
}

func putIndex(ctx context.Context, names []string) error {
	var tooBig atomic.Bool
	_, err := bounded(ctx, func() (string, error) {
		err := keyring.Set(service, indexItem, indexHeader+"\n"+strings.Join(names, "\n"))
		tooBig.Store(errors.Is(err, keyring.ErrSetDataTooBig))
		return "", err
	})
	if tooBig.Load() {
		return fault.New(report.Usage, fault.Ours("secret list"),
			"this system's keyring has no room for a list of %d names, which on Windows may take 2,560 bytes; "+
				"remove a secret first", len(names))
	}
	return err
}

func put(ctx context.Context, item, value string) error {
	_, err := bounded(ctx, func() (string, error) { return "", keyring.Set(service, item, value) })
	return err
}

func drop(ctx context.Context, item string) error {
	_, err := bounded(ctx, func() (string, error) { return "", keyring.Delete(service, item) })
	if errors.Is(err, keyring.ErrNotFound) {
		return nil
	}
	return err
}
