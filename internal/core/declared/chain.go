package declared

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A chain is certificates in the order of a server or a file, which begins with the leaf.
type chain []*x509.Certificate

func parseChain(lines []string) (chain, error) {
	text := []byte(strings.Join(lines, "\n") + "\n")
	begun := bytes.Count(text, []byte("-----BEGIN CERTIFICATE-----"))
	var all chain
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		parsed, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		all = append(all, parsed)
	}
	// The library passes over a damaged block, which may be the very one that has expired.
	if len(all) == 0 || len(all) != begun {
		return nil, errors.New("it is damaged or cut short")
	}
	return all, nil
}

func isValidAt(c *x509.Certificate, now time.Time) bool {
	return !now.Before(c.NotBefore) && !now.After(c.NotAfter)
}

func isSelfIssued(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, c.RawIssuer) }

// pathOfLeaf leads from the leaf through its issuers, as far as the chain has them.
func (c chain) pathOfLeaf(now time.Time) chain {
	path := chain{c[0]}
	for last := c[0]; !isSelfIssued(last); path = append(path, last) {
		issuers := slices.DeleteFunc(slices.Clone(c), func(other *x509.Certificate) bool {
			return !bytes.Equal(other.RawSubject, last.RawIssuer) || slices.Contains(path, other)
		})
		if len(issuers) == 0 {
			break
		}
		last = bestIssuer(last, issuers, now)
	}
	return path
}

// bestIssuer chooses as a client would: one with the right key, then one that is valid, then the one that lasts.
func bestIssuer(of *x509.Certificate, issuers chain, now time.Time) *x509.Certificate {
	rank := func(issuer *x509.Certificate) (points int) {
		if issuer.CheckSignature(of.SignatureAlgorithm, of.RawTBSCertificate, of.Signature) == nil {
			points += 2
		}
		if isValidAt(issuer, now) {
			points++
		}
		return points
	}
	return slices.MaxFunc(issuers, func(a, b *x509.Certificate) int {
		if difference := rank(a) - rank(b); difference != 0 {
			return difference
		}
		return a.NotAfter.Compare(b.NotAfter)
	})
}

// needed returns the certificates that a client needs. Where the target trusts the leaf, that is the path as far as
// the target's own authority. What lies beyond, such as a cross-signature for old clients, does not count.
func (c chain) needed(r *reply, now time.Time) chain {
	path := c.pathOfLeaf(now)
	if !r.has("trusted") {
		return path
	}
	authority := len(path)
	if depth, told := greatestDepth(r.first("trusted")); told {
		authority = depth
	}
	for i := 1; i < len(path); i++ {
		// A root that the server sends is most likely the target's own, which also expires.
		isBeyond := i > authority || (i == authority && !isSelfIssued(path[i]))
		if isBeyond || !isValidAt(path[i], now) {
			return path[:i]
		}
	}
	return path
}

// neededOfFile keeps all of a bundle of authorities, and each further leaf of a server's file.
func (c chain) neededOfFile(r *reply, now time.Time) chain {
	if c[0].IsCA {
		return c
	}
	needed := c.needed(r, now)
	for _, other := range c[1:] {
		if !other.IsCA && !slices.Contains(c.pathOfLeaf(now), other) {
			needed = append(needed, other)
		}
	}
	return needed
}

func greatestDepth(depths string) (greatest int, told bool) {
	for word := range strings.FieldsSeq(depths) {
		if depth, err := strconv.Atoi(word); err == nil {
			greatest, told = max(greatest, depth), true
		}
	}
	return greatest, told
}
