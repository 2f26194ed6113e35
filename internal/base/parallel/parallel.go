// Package parallel runs one function on many items at once.
package parallel

import "golang.org/x/sync/errgroup"

// Map returns what work gives for each item, in the items' order. At most limit calls run at once.
func Map[Item, Answer any](limit int, items []Item, work func(Item) Answer) []Answer {
	answers := make([]Answer, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			answers[i] = work(item)
			return nil
		})
	}
	group.Wait()
	return answers
}
