package spelling

import (
	"encoding/json"
	"slices"
	"strings"
)

// leastPart keeps a common word in a secret document from passing for the secret.
const leastPart = 16

// Parts are a value, and the pieces of it that a program may write alone.
type Parts []Value

// PartsOf takes the lines of a value and, if it is a JSON document, its strings.
func PartsOf(text string) Parts {
	text = strings.TrimSpace(text)
	pieces := strings.Split(text, "\n")
	if json.Valid([]byte(text)) {
		decoder := json.NewDecoder(strings.NewReader(text))
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			isKey := strings.HasPrefix(strings.TrimSpace(text[decoder.InputOffset():]), ":")
			if field, isText := token.(string); isText && !isKey {
				pieces = append(pieces, field)
			}
		}
	}
	parts := Parts{Of(text)}
	for _, piece := range pieces {
		if piece = strings.TrimSpace(piece); len(piece) >= leastPart && piece != text {
			parts = append(parts, Of(piece))
		}
	}
	return parts
}

// IsIn reports whether text holds any of them, in any spelling, or in base64.
func (p Parts) IsIn(text string) bool {
	unwrapped := unwrap(text)
	return slices.ContainsFunc(p, func(part Value) bool { return part.isSpelledIn(text) || part.isEncodedIn(unwrapped) })
}
