package units

import "testing"

func TestSizes(t *testing.T) {
	for text, want := range map[string]Size{"5GiB": 5 << 30, "512 mib": 512 << 20, "1.5G": 3 << 29, "2Gi": 2 << 30, "1GB": 1e9, "10B": 10,
		"5": 0, "GiB": 0, "-1GiB": 0, "1,5GiB": 0, "5 gigs": 0, "NaNGiB": 0, "1e30GiB": 0, "1iB": 0} {
		var got Size
		if err := got.UnmarshalText([]byte(text)); got != want || (err == nil) != (want > 0) {
			t.Errorf("%s: got %d, %v", text, got, err)
		}
	}
}
