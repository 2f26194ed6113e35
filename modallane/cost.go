package modallane

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/backend/cards"
	"github.com/spark-remote/spark-remote/internal/core/backend/limits"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/targets"
)

// Modal bills the larger of request and use, so only limits give a ceiling. These are its list prices.
const (
	ratesDate      = "December 2026"
	usdPerCoreHour = 0.00003942 * 3600
	usdPerGiBHour  = 0.00000672 * 3600
	// A region multiplies the price of everything.
	broadRegionFactor  = 1.5
	narrowRegionFactor = 1.75
)

const (
	leastMemory = 128 << 20 // Modal grants no less
	// Sandboxes have been seen alive 10 seconds past their lifetime.
	billedOverrun = 15 * time.Second
	// gpuProbeLifetime bounds what a smoke costs if we are killed.
	gpuProbeLifetime = 2 * time.Minute
)

var broadRegions = []string{"us", "eu", "ap"}

// A size is a sandbox's limits, with defaults filled in.
type size struct {
	cores     float64
	memoryMiB int
	gpu       cards.Request
	regions   []string
	lifetime  time.Duration
}

func sizeOf(target targets.Target) size {
	caps := limits.For(target)
	gpu, _ := cards.Parse(target.GPU) // A Target holds only valid values.
	return size{
		cores: caps.CPU, memoryMiB: int(caps.Memory >> 20), gpu: gpu, regions: target.Regions, lifetime: caps.Lifetime,
	}
}

// forProbes is the size of a sandbox that runs no command.
func (s size) forProbes() size {
	if s.gpu.Count > 0 {
		s.lifetime = min(s.lifetime, gpuProbeLifetime)
	}
	return s
}

// ceiling rounds up, to a hundredth of a cent.
func (s size) ceiling(known rates) lane.Ceiling {
	var own, listed int
	price := func(key string, listPrice float64) float64 {
		if usd, found := known[key]; found {
			own++
			return usd
		}
		listed++
		return listPrice
	}
	perHour := s.cores * price(coreRateKey, usdPerCoreHour)
	perHour += float64(s.memoryMiB) / 1024 * price(memoryRateKey, usdPerGiBHour)
	if s.gpu.Count > 0 {
		perHour += float64(s.gpu.Count) * price(s.gpu.RateKey, s.gpu.USDPerHour)
	}
	usd := perHour * s.regionFactor() * (s.lifetime + billedOverrun).Hours()

	source := "Modal's rates of " + ratesDate
	if listed == 0 {
		source = "the workspace's own rates"
	} else if own > 0 {
		source = "the workspace's own rates, and else " + source
	}
	return lane.Ceiling{USD: math.Ceil(usd*1e4) / 1e4, Basis: fmt.Sprintf("%s, at %s", s, source)}
}

// regionFactor is that of the dearest region. One that we don't know counts as narrow.
func (s size) regionFactor() float64 {
	factor := 1.0
	for _, region := range s.regions {
		if !slices.Contains(broadRegions, region) {
			return narrowRegionFactor
		}
		factor = broadRegionFactor
	}
	return factor
}

func (s size) String() string {
	text := fmt.Sprintf("%g CPU and %v", s.cores, units.Size(s.memoryMiB)<<20)
	if s.gpu.Count > 0 {
		text = fmt.Sprintf("%d × %s, %s", s.gpu.Count, s.gpu.Name, text)
	}
	if len(s.regions) > 0 {
		text += fmt.Sprintf(" in %s (%g times the price)", strings.Join(s.regions, " or "), s.regionFactor())
	}
	return fmt.Sprintf("%s for at most %v", text, units.Duration(s.lifetime))
}
