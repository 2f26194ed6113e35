package cli

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestLinesComeInTheOrderOfTimeFromMemoryAndFromTheSpool(t *testing.T) {
	const count = 3000
	line := func(i int) string { return fmt.Sprintf("%d %s\n", i, strings.Repeat("x", 2*i)) }
	var sorter timeSorter
	defer sorter.close()
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
		if err := sorter.add(time.Unix(int64(i), 0), []byte(line(i))); err != nil {
			t.Fatal(err)
		}
	}
	var got, want strings.Builder
	for i := range count {
		want.WriteString(line(i))
	}
	if err := sorter.writeTo(&got); err != nil || got.String() != want.String() || sorter.spooled == 0 || len(sorter.rest) == 0 {
		t.Errorf("%d of %d bytes, with %d spooled: %v", got.Len(), want.Len(), sorter.spooled, err)
	}
}
