package diff

import (
	"fmt"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/core/store/snapshot"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestTheMinorityIsNamed(t *testing.T) {
	usual := snapshot.Snapshot{"package": {"ssl": "3.0.11", "libc": "2"}, "file": {"/etc/a": "1"}}
	got := Between([]Host{
		{Name: "odd", Now: snapshot.Snapshot{"package": {"ssl": "3.0.7", "libc": "2", "gdb": "13"}}},
		{Name: "a", Now: usual}, {Name: "b", Now: usual},
		// This host's packages could not be read, so it counts on neither side.
		{Name: "unread", Now: snapshot.Snapshot{"file": {"/etc/b": "2"}}},
	})
	want := []report.Difference{
		{Kind: "package", Name: "gdb", Base: "not installed", BaseCount: 2, Others: []report.Variant{{Value: "13", Targets: []string{"odd"}}}},
		{Kind: "package", Name: "ssl", Base: "3.0.11", BaseCount: 2, Others: []report.Variant{{Value: "3.0.7", Targets: []string{"odd"}}}},
	}
	if diff := cmp.Diff(want, got.Differences); diff != "" || len(got.Counts) != 1 {
		t.Errorf("%s\ncounts: %v", diff, got.Counts)
	}
}

func TestAListIsNeverReportedWholeButEveryOddHostIsCounted(t *testing.T) {
	many, last := snapshot.Part{}, snapshot.Part{"zzz": "1"}
	for i := range 1000 {
		many[fmt.Sprint("p", i)] = "1"
	}
	none := snapshot.Snapshot{"package": {}}
	got := Between([]Host{
		{Name: "a", Now: none}, {Name: "b", Now: none},
		{Name: "many", Now: snapshot.Snapshot{"package": many}}, {Name: "last", Now: snapshot.Snapshot{"package": last}},
	})
	if len(got.Differences) != mostOfAKind || got.LeftOut["package"] != 901 || got.Counts["last"] != 1 {
		t.Errorf("%d differences, %v left out, and the counts %v", len(got.Differences), got.LeftOut, got.Counts)
	}
}

func TestTwoHostsDifferExactlyWhereOneWouldHaveChangedIntoTheOther(t *testing.T) {
	part := rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"1", "2"}))
	testenv.Property(t, func(t *rapid.T) {
		first, second := snapshot.Snapshot{"package": part.Draw(t, "first")}, snapshot.Snapshot{"package": part.Draw(t, "second")}
		between := Between([]Host{{Name: "first", Now: first}, {Name: "host", Now: second}}).Differences
		for i := range between {
			between[i].BaseCount = 0
		}
		since := Since([]Host{{Name: "host", Before: first, Now: second}}).Differences
		if diff := cmp.Diff(between, since); diff != "" || (len(since) == 0) != maps.Equal(first["package"], second["package"]) {
			t.Fatalf("%s\n%v", diff, since)
		}
	})
}
