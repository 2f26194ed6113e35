package judge

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// slowdowns are bits of nvidia-smi's clock reasons. 0x4 is left out: a busy card is meant to run at its power cap.
var slowdowns = []struct {
	bits  uint64
	cause string
}{{0x20 | 0x40, "heat"}, {0x80, "its power supply"}, {0x8, "heat or power"}}

// lostWords are how nvidia-smi speaks of a card that has fallen off the bus, in a column or in an error.
var lostWords = []string{"GPU is lost", "GPU requires reset", "Unable to determine the device handle"}

// gpuRows returns the columns of one of the queries in gpu.sh. The first is a card's index or bus id.
func (x exam) gpuRows(query string) (rows [][]string) {
	for _, line := range x.Facts.All("gpu-" + query) {
		row := strings.Split(brief(line), ", ")
		if namesCard := strings.Trim(row[0], "0123456789ABCDEFabcdef:.") == ""; namesCard && len(row) > 1 {
			rows = append(rows, row)
		}
	}
	return rows
}

func (x exam) cards() (cards []report.Card) {
	gpus, _ := x.gpus()
	uses := x.gpuRows("use")
	for i, gpu := range gpus {
		card := report.Card{Index: i, Model: gpu.Model}
		if at := slices.IndexFunc(uses, func(row []string) bool { return row[0] == strconv.Itoa(i) }); at >= 0 {
			if mib, known := parseCount(word(uses[at], 1), 1<<30); known {
				card.FreeBytes = new(mib << 20)
			}
			if percent, known := parseCount(word(uses[at], 2), 100); known {
				card.BusyPercent = &percent
			}
		}
		cards = append(cards, card)
	}
	return cards
}

func (x exam) gpuSymptoms() (symptoms []symptom) {
	found := func(status report.Status, section, card, says string) {
		symptoms = append(symptoms, symptom{
			status, "GPU " + card + " " + says, fault.OnTarget("nvidia-smi -q -d %s", section),
		})
	}
	lines, _ := x.list("gpus")
	for _, line := range slices.Concat(lines, x.Facts.All("gpu-use")) {
		if slices.ContainsFunc(lostWords, func(words string) bool { return strings.Contains(line, words) }) {
			says := fmt.Sprintf("a card is lost: nvidia-smi said %q", brief(line))
			return []symptom{{report.Fail, says, fault.OnTarget("nvidia-smi; sudo dmesg | grep NVRM")}}
		}
	}
	isSet := func(column string) bool { return column == "Yes" || column == "1" }
	for _, row := range x.gpuRows("errors") {
		if count, _ := parseCount(word(row, 1), 1<<30); count > 0 {
			found(report.Fail, "ECC", row[0], "has "+excerpt.Count(int(count), "uncorrected memory error"))
		}
		if isSet(word(row, 2)) {
			found(report.Fail, "PAGE_RETIREMENT", row[0], "needs a reset to retire a page of memory")
		}
	}
	for _, row := range x.gpuRows("remap") {
		if isSet(word(row, 2)) {
			found(report.Fail, "ROW_REMAPPER", row[0], "has a failed row remap, and must be replaced")
		} else if isSet(word(row, 1)) {
			found(report.Fail, "ROW_REMAPPER", row[0], "has a pending row remap, and needs a reset")
		}
	}
	for _, row := range x.gpuRows("slowed") {
		reasons, _ := strconv.ParseUint(strings.TrimPrefix(word(row, 1), "0x"), 16, 32)
		for _, slowdown := range slowdowns {
			if strings.HasPrefix(word(row, 1), "0x") && reasons&slowdown.bits != 0 {
				found(report.Warn, "PERFORMANCE,TEMPERATURE,POWER", row[0], "is slowed by "+slowdown.cause)
				break
			}
		}
	}
	return symptoms
}

func measureGPUs(x exam) (measures []report.Measure) {
	for _, card := range x.cards() {
		prefix := fmt.Sprint("gpu", card.Index)
		if card.FreeBytes != nil {
			measures = append(measures, report.Measure{
				Name:  prefix + "_memory_free_bytes",
				Value: float64(*card.FreeBytes),
			})
		}
		if card.BusyPercent != nil {
			measures = append(measures, report.Measure{
				Name:  prefix + "_busy_ratio",
				Value: float64(*card.BusyPercent) / 100,
			})
		}
	}
	return measures
}
