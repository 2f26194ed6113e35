package modallane

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// rates are a workspace's own prices, in dollars an hour, under Modal's keys.
//
// A plan is made before anything connects. So each connection stores the rates for the next plan,
// and refuses to create a sandbox that would cost more than its own plan showed.
type rates map[string]float64

const (
	coreRateKey   = "cpu_hour_cost_sandbox"
	memoryRateKey = "mem_gib_hour_cost_sandbox"
)

// isPrice is false for NaN too.
func isPrice(usd float64) bool { return usd > 0 && usd < 1e6 }

// readRates returns none if Modal gives none, as to a member who may not see billing.
func (c *conn) readRates(ctx context.Context) rates {
	reply, _ := c.client.raw().WorkspaceBillingRates(ctx, &pb.WorkspaceBillingRatesRequest{})
	found := rates{}
	for key, text := range reply.GetRates() {
		if usd, err := strconv.ParseFloat(text, 64); err == nil && isPrice(usd) {
			found[key] = usd
		}
	}
	return found
}

func (l *modalLane) ratesPath(target string) (string, error) {
	folder, err := l.env.CacheDir("modal")
	return filepath.Join(folder, target+".rates.json"), err
}

// storedRates returns none if the file is missing or damaged.
func (l *modalLane) storedRates(target string) rates {
	path, err := l.ratesPath(target)
	if err != nil {
		return nil
	}
	var stored rates
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &stored) != nil {
		return nil
	}
	maps.DeleteFunc(stored, func(_ string, usd float64) bool { return !isPrice(usd) })
	return stored
}

// plannedRates are the stored ones, as they were when this command first asked.
func (l *modalLane) plannedRates(target string) rates {
	planned, _ := l.planned.LoadOrStore(target, l.storedRates(target))
	return planned.(rates)
}

func (l *modalLane) storeRates(target string, current rates) error {
	if maps.Equal(l.storedRates(target), current) {
		return nil
	}
	path, err := l.ratesPath(target)
	if err != nil {
		return err
	}
	data, _ := json.Marshal(current)
	return state.WriteFile(path, data, 0o600)
}

// checkPrice holds a sandbox to the ceiling that was shown, and perhaps approved.
func (c *conn) checkPrice(wanted size) error {
	name := c.target.Name
	shown, current := wanted.ceiling(c.lane.plannedRates(name)), wanted.ceiling(c.rates)
	if current.USD <= shown.USD {
		return nil
	}
	if err := c.lane.storeRates(name, c.rates); err != nil {
		return fault.From(err)
	}
	refusal := fault.New(report.DoctorStale, fault.Ours("smoke %s --dry-run", name),
		"the rates have changed: the sandbox may cost $%.4f, and the plan allowed for $%.4f. Nothing was run",
		current.USD, shown.USD)
	refusal.Details = []string{"The next plan has the new rates, so give the same command again."}
	return refusal
}
