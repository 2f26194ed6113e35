package render

import (
	"cmp"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/report"
)

// A causeSection holds the causes of one gravity.
type causeSection struct {
	Title  string
	State  state
	Causes []*cause
}

// A cause is one check or error, with every target that has it.
type cause struct {
	Key, Label string
	Began      time.Time // the earliest that is known
	OrEarlier  bool      // History does not say when it began for some member.
	Members    []causeMember
}

type causeMember struct {
	Target string
	pageCheck
}

// An outage is an error at a jump host that cuts off the targets behind it.
type outage struct {
	hop  string
	code report.Code
}

type outages map[outage]bool

func jumpHostOutages(results []report.Result) outages {
	all := outages{}
	for _, result := range results {
		if err := result.Error; err != nil && err.Hop != "" {
			all[outage{err.Hop, err.Code}] = true
		}
	}
	return all
}

// place follows the code of a target's error. A jump host shares it with the targets that it cuts off.
func (o outages) place(target string, err *report.Error) string {
	machine := cmp.Or(err.Hop, target)
	if o[outage{machine, err.Code}] {
		return " at " + machine
	}
	return ""
}

func causeSections(targets []pageTarget) []causeSection {
	sections := []causeSection{
		{"Failing", stateFail, causes(targets, stateFail)},
		{"Warnings", stateWarn, causes(targets, stateWarn)},
		{"Waived", stateWaived, causes(targets, stateWaived)},
	}
	return slices.DeleteFunc(sections, func(section causeSection) bool { return len(section.Causes) == 0 })
}

// causes puts a doubt about a host's identity first, and then whatever affects the most targets.
func causes(targets []pageTarget, wanted state) []*cause {
	var alarms, others []*cause
	byLabel := map[string]*cause{}
	for _, target := range targets {
		for _, check := range target.Findings {
			if check.State != wanted {
				continue
			}
			c := byLabel[check.Label]
			if c == nil {
				c = &cause{Key: string(wanted) + ":" + check.Label, Label: check.Label}
				byLabel[check.Label] = c
				if check.isAlarm {
					alarms = append(alarms, c)
				} else {
					others = append(others, c)
				}
			}
			c.add(causeMember{target.Name, check})
		}
	}
	slices.SortFunc(others, func(a, b *cause) int {
		return cmp.Or(len(b.Members)-len(a.Members), cmp.Compare(a.Label, b.Label))
	})
	return append(alarms, others...)
}

// add counts a target once, even if two of its checks share an id.
func (c *cause) add(member causeMember) {
	if len(c.Members) > 0 && c.Members[len(c.Members)-1].Target == member.Target {
		return
	}
	c.Members = append(c.Members, member)
	if member.Began.IsZero() {
		c.OrEarlier = true
		return
	}
	if c.Began.IsZero() || member.Began.Before(c.Began) {
		c.Began = member.Began
	}
}
