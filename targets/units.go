package targets

import (
	"time"

	"github.com/spark-remote/spark-remote/internal/base/units"
)

// A Size is a number of bytes, written with a unit: "512MiB", "1.5GB".
type Size int64

// UnmarshalText reads binary (KiB, Ki, K) and decimal (kB) units in any case.
func (s *Size) UnmarshalText(text []byte) error { return (*units.Size)(s).UnmarshalText(text) }

// String rounds to three figures or so, in binary units: "412 GiB", "1.5 TiB".
func (s Size) String() string { return units.Size(s).String() }

// A Duration is a length of time, written with a unit: "90s", "15m", "14d".
type Duration time.Duration

// UnmarshalText reads what time.ParseDuration does, and days. It must be above zero.
func (d *Duration) UnmarshalText(text []byte) error { return (*units.Duration)(d).UnmarshalText(text) }

// String leaves out trailing zero units: "15m", not "15m0s".
func (d Duration) String() string { return units.Duration(d).String() }
