package sshlane

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// logins runs several logins at once against one paced server, on a fake clock.
// It returns the second at which each one that was really tried began.
func logins(t *testing.T, users []string, answer func(user string, answered func()) (bool, error)) (began []int) {
	synctest.Test(t, func(t *testing.T) {
		s, start := newServer(), time.Now()
		var mu sync.Mutex
		var all sync.WaitGroup
		for _, user := range users {
			all.Go(func() {
				s.paceLogin(t.Context(), user, func(answered func()) (bool, error) {
					mu.Lock()
					began = append(began, int(time.Since(start).Seconds()))
					mu.Unlock()
					return answer(user, answered)
				})
			})
		}
		all.Wait()
	})
	return began
}

func TestLoginsAtOneServerArePaced(t *testing.T) {
	takesTwoSeconds := func(err error) func(string, func()) (bool, error) {
		return func(_ string, answered func()) (bool, error) {
			answered()
			time.Sleep(2 * time.Second)
			return true, err
		}
	}
	rejection := fault.New(report.AuthRejected, report.Next{}, "no")
	silent := func(string, func()) (bool, error) {
		time.Sleep(time.Minute)
		return false, errors.New("no banner")
	}
	for _, test := range []struct {
		name, users string
		answer      func(string, func()) (bool, error)
		want        []int
	}{
		{"a failure is followed by a pause", "a b c", takesTwoSeconds(rejection), []int{0, 7, 14}},
		{"a rejected login is not repeated", "a a a", takesTwoSeconds(rejection), []int{0}},
		{"a login that works is not held back again", "a a a", takesTwoSeconds(nil), []int{0, 2, 2}},
		{"a silent server makes nobody queue", "a b c", silent, []int{0, 1, 1}},
	} {
		if got := logins(t, strings.Fields(test.users), test.answer); !slices.Equal(got, test.want) {
			t.Errorf("%s: logins began at %v, want %v", test.name, got, test.want)
		}
	}
}
