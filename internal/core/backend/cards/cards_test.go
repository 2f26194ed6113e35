package cards

import (
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"t4", "T4"}, {"H100:2", "H100:2"}, {"h100!:1", "H100!"}, {" B200+ : 8", "B200+:8"},
		{"V100", "one of these types: T4, L4"}, {":2", "one of these types"},
		{"A10:5", "from 1 to 4"}, {"T4:0", "from 1 to 8"}, {"T4:", "from 1 to 8"}, {"T4:2:2", "from 1 to 8"},
	} {
		got, err := Parse(c.text)
		if got.String() != c.want && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q gave %v, %v", c.text, got, err)
		}
	}
}

func TestOnlyTheDocumentedUpgradesAreAccepted(t *testing.T) {
	for _, c := range []struct {
		asked, model string
		mib          int64
		want         bool
	}{
		{"T4", "Tesla T4", 15360, true},
		{"L4", "NVIDIA L40S", 46068, false},
		{"A10", "NVIDIA A10G", 23028, true},
		{"A10", "NVIDIA A100-SXM4-40GB", 40960, false},
		{"A100", "NVIDIA A100 80GB PCIe", 81920, true},
		{"A100-40GB", "NVIDIA A100-SXM4-40GB", 40536, true},
		{"A100-40GB", "NVIDIA A100-SXM4-80GB", 81920, false},
		{"A100-80GB", "NVIDIA A100-SXM4-40GB", 40960, false},
		{"H100", "NVIDIA H200", 143771, true},
		{"H100!", "NVIDIA H200", 143771, false},
		{"H200", "NVIDIA H100 80GB HBM3", 81559, false},
		{"B200", "NVIDIA B300 SXM6 AC", 275040, false},
		{"B200+", "NVIDIA B300 SXM6 AC", 275040, true},
		{"RTX-PRO-6000", "NVIDIA RTX PRO 6000 Blackwell Server Edition", 97887, true},
	} {
		asked, _ := Parse(c.asked)
		if got := asked.Accepts(c.model, c.mib<<20); got != c.want {
			t.Errorf("%s accepts %s: %t", c.asked, c.model, got)
		}
	}
}
