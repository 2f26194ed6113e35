package render

import (
	"cmp"
	"slices"
	"time"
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
	Members    []causeMember
}

type causeMember struct {
	Target string
	pageCheck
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
		return
	}
	if c.Began.IsZero() || member.Began.Before(c.Began) {
		c.Began = member.Began
	}
}
