package lane

import (
	"context"

	"github.com/spark-remote/spark-remote/internal/core/lane/objects"
	"github.com/spark-remote/spark-remote/report"
)

// An Inspector is a Conn to a provider that keeps named objects. It creates nothing, calls no function,
// and reads no secret's value and no item. Each method ends before ctx does, and says what it could not see.
type Inspector interface {
	// Inspect makes a doctor's own checks. Beside them it looks up the objects, and returns a sighting for each.
	Inspect(context.Context, []objects.Object) ([]report.Check, []objects.Sighting)
	// LookUpObjects returns only the sightings.
	LookUpObjects(context.Context, []objects.Object) []objects.Sighting
	// ListObjects lists every kind.
	ListObjects(context.Context) []objects.Listing
}
