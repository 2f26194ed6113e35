package importer

import (
	"slices"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/importer/goss"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/targets"
)

// A GossImport is what became of a gossfile.
type GossImport struct {
	Profile string `json:"profile"`
	Path    string `json:"path"`
	Checks  int    `json:"checks"`
	// LeftOut names each test, or part of one, that was not carried over, and says why.
	// Its last lines name the ways in which a check may give another verdict than its test.
	LeftOut []string `json:"left_out"`
	// Differences counts those last lines.
	Differences int    `json:"differences"`
	Text        string `json:"text"`
}

// ImportGoss writes a profile from a gossfile.
func ImportGoss(inv *inventory.Inventory, path, name string, dryRun bool) (*GossImport, error) {
	if err := targets.CheckName(name); err != nil {
		return nil, err
	}
	converted, err := goss.Convert(path)
	if err != nil {
		return nil, err
	}
	written, err := inv.AddProfile(name, []byte(converted.Text), "goss "+fault.Tilde(path), dryRun)
	if err != nil {
		return nil, err
	}
	return &GossImport{
		Profile: name, Path: fault.Tilde(written), Checks: converted.Checks,
		LeftOut:     append([]string{}, outcome.CleanLines(slices.Concat(converted.LeftOut, converted.Differences))...),
		Differences: len(converted.Differences), Text: redact.String(converted.Text),
	}, nil
}
