// Package cards lists the GPUs that Modal rents out: their names, their prices, and what may come in their place.
package cards

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Card is one type of GPU.
type Card struct {
	Name string
	// RateKey names its price among a workspace's rates, and USDPerHour is the list price.
	RateKey    string
	USDPerHour float64

	most int // in one sandbox
	// models are what nvidia-smi may call it. Those after the first are the upgrades that Modal documents.
	models []string
	gib    int64 // its memory, where the name promises that
}

var all = []Card{
	{"T4", "gpu_hour_cost_t4", 0.59, 8, []string{"T4"}, 0},
	{"L4", "gpu_hour_cost_l4", 0.80, 8, []string{"L4"}, 0},
	{"A10", "gpu_hour_cost_a10g", 1.10, 4, []string{"A10", "A10G"}, 0},
	{"A10G", "gpu_hour_cost_a10g", 1.10, 4, []string{"A10G", "A10"}, 0},
	{"L40S", "gpu_hour_cost_l40s", 1.95, 8, []string{"L40S"}, 0},
	{"A100", "gpu_hour_cost_a100_40gb", 2.10, 8, []string{"A100"}, 0},
	{"A100-40GB", "gpu_hour_cost_a100_40gb", 2.10, 8, []string{"A100"}, 40},
	{"A100-80GB", "gpu_hour_cost_a100_80gb", 2.50, 8, []string{"A100"}, 80},
	{"RTX-PRO-6000", "gpu_hour_cost_rtx6000", 3.03, 8, []string{"RTX PRO 6000"}, 0},
	{"H100", "gpu_hour_cost_h100", 3.95, 8, []string{"H100", "H200"}, 0},
	{"H100!", "gpu_hour_cost_h100", 3.95, 8, []string{"H100"}, 0},
	{"H200", "gpu_hour_cost_h200", 4.54, 8, []string{"H200"}, 0},
	{"B200", "gpu_hour_cost_b200", 6.25, 8, []string{"B200"}, 0},
	{"B200+", "gpu_hour_cost_b200", 6.25, 8, []string{"B200", "B300"}, 0},
	{"B300", "gpu_hour_cost_b300", 7.10, 8, []string{"B300"}, 0},
}

// A Request is for some cards of one type. The zero value is for none.
type Request struct {
	Card
	Count int
}

// Parse reads TYPE or TYPE:COUNT, in either case. An empty text asks for no card.
// An error follows the words "gpu is …, but".
func Parse(text string) (Request, error) {
	if text == "" {
		return Request{}, nil
	}
	name, number, isCounted := strings.Cut(text, ":")
	at := slices.IndexFunc(all, func(card Card) bool { return strings.EqualFold(card.Name, strings.TrimSpace(name)) })
	if at < 0 {
		return Request{}, fmt.Errorf("must be TYPE or TYPE:COUNT, with one of these types: %s", names())
	}
	card := all[at]
	if !isCounted {
		return Request{card, 1}, nil
	}
	count, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil || count < 1 || count > card.most {
		return Request{}, fmt.Errorf("the count of %s must be from 1 to %d", card.Name, card.most)
	}
	return Request{card, count}, nil
}

func names() string {
	var list []string
	for _, card := range all {
		list = append(list, card.Name)
	}
	return strings.Join(list, ", ")
}

// String is the request as Modal takes it.
func (r Request) String() string {
	if r.Count > 1 {
		return fmt.Sprintf("%s:%d", r.Name, r.Count)
	}
	return r.Name
}

// Accepts reports whether nvidia-smi describes this card, or one that Modal may give in its place.
func (c Card) Accepts(model string, memoryBytes int64) bool {
	// The driver keeps some memory back, so a card shows a little less than its name says.
	gib := memoryBytes >> 30
	if c.gib != 0 && (gib < c.gib*9/10 || gib > c.gib) {
		return false
	}
	words := " " + strings.ReplaceAll(strings.ToUpper(model), "-", " ") + " "
	return slices.ContainsFunc(c.models, func(name string) bool { return strings.Contains(words, " "+name+" ") })
}
