package spelling

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"
)

const (
	// leastEncoded is the shortest value, in bytes, that chance does not put into other base64.
	leastEncoded = 6
	// Stretch is how many characters of a long value's base64 identify it. They hold 12 of its bytes.
	Stretch = 16
	// gram is how many characters make a sample of a text.
	gram = 4
)

// encodings returns the characters that the value alone decides, wherever it lies in the encoded data.
// Base64 takes three bytes at a time, so there are three forms in each of its two alphabets.
func encodings(value string) []string {
	if len(value) < leastEncoded {
		return nil
	}
	var forms []string
	for before := range 3 {
		data := append(make([]byte, before), value...)
		start, end := (before*8+5)/6, len(data)*8/6
		forms = append(forms, base64.StdEncoding.EncodeToString(data)[start:end])
		forms = append(forms, base64.URLEncoding.EncodeToString(data)[start:end])
	}
	return slices.Compact(forms)
}

// unwrap joins the lines of wrapped base64, which may be indented or in a JSON string.
var unwrap = strings.NewReplacer("\n", "", "\r", "", " ", "", "\t", "", `\n`, "", `\r`, "", `\/`, "/").Replace

func (v Value) isEncodedIn(unwrapped string) bool {
	return slices.ContainsFunc(v.encoded(), func(form string) bool { return strings.Contains(unwrapped, form) })
}

// Encoded finds values in base64 of which only a part is at hand, such as one line.
type Encoded struct {
	forms     []string
	stretches map[string]bool // each Stretch characters of each form, and the forms that are shorter
	lengths   []int           // of the stretches, in order
	grams     [1 << 16]bool   // by hash
}

// EncodedOf returns nil if no value is long enough to be found.
func EncodedOf(values []string) *Encoded {
	var forms []string
	for _, value := range values {
		forms = append(forms, encodings(strings.TrimSpace(value))...)
	}
	if forms == nil {
		return nil
	}
	e := &Encoded{forms: forms, stretches: map[string]bool{}}
	for _, form := range forms {
		length := min(len(form), Stretch)
		e.lengths = append(e.lengths, length)
		for i := 0; i+length <= len(form); i++ {
			e.stretches[form[i:i+length]] = true
		}
		for i := 0; i+gram <= len(form); i++ {
			e.grams[hashGram(form[i:])] = true
		}
	}
	slices.Sort(e.lengths)
	e.lengths = slices.Compact(e.lengths)
	return e
}

func hashGram(text string) uint16 {
	return uint16(binary.LittleEndian.Uint32([]byte(text[:gram])) * 0x9e3779b1 >> 16)
}

// Find returns the start and the end of each part of text that encodes a short value, or a Stretch of a long one.
func (e *Encoded) Find(text string) (found [][]int) {
	// Every stretch holds one of these samples, so most of the text is never read.
	step := e.lengths[0] - gram + 1
	for sample := step - 1; sample+gram <= len(text); sample += step {
		if !e.grams[hashGram(text[sample:])] {
			continue
		}
		for start := sample - step + 1; start <= sample; start++ {
			end := start + e.stretchAt(text[start:])
			switch last := len(found) - 1; {
			case end == start:
			case last >= 0 && start <= found[last][1]:
				found[last][1] = max(found[last][1], end)
			default:
				found = append(found, []int{start, end})
			}
		}
	}
	return found
}

// stretchAt returns the length of the longest stretch that text starts with, or 0.
func (e *Encoded) stretchAt(text string) int {
	for _, length := range slices.Backward(e.lengths) {
		if length <= len(text) && e.stretches[text[:length]] {
			return length
		}
	}
	return 0
}

// Crosses reports whether a value runs from the end of one line of base64 into the next.
func (e *Encoded) Crosses(line, next string) bool {
	tail := line[max(0, len(line)-Stretch+1):]
	found := e.Find(tail + next[:min(len(next), Stretch-1)])
	return slices.ContainsFunc(found, func(at []int) bool { return at[0] < len(tail) && len(tail) < at[1] })
}

// StartsAtEndOf reports whether line ends with the start of a value. Under four characters could be chance.
func (e *Encoded) StartsAtEndOf(line string) bool {
	if len(line) < gram || !e.grams[hashGram(line[len(line)-gram:])] {
		return false
	}
	for length := gram; length <= min(len(line), Stretch); length++ {
		tail := line[len(line)-length:]
		if slices.ContainsFunc(e.forms, func(form string) bool { return strings.HasPrefix(form, tail) }) {
			return true
		}
	}
	return false
}
