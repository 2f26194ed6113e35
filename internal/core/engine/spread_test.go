package engine

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestOnlyDirectHostsGetTheLargerDefault(t *testing.T) {
	const hosts = 200
	if parallelWithinFileLimit() < hosts {
		testenv.Skip(t, "needs a higher limit on open files")
	}
	for _, test := range []struct {
		route          string
		parallel, want int
	}{
		{"", 0, hosts}, {"", 3, 3},
		{"jump = 'gate'", 0, 128}, {"proxy_command = ['nc', '%h', '%p']", 0, 128}, {"jump = 'gate'", 150, 150},
	} {
		w := newWorld(t)
		var names []string
		for i := range hosts {
			names = append(names, fmt.Sprint("host", i))
			w.write("targets/"+names[i]+".toml", fmt.Sprintf("version = 1\nhost = '127.0.0.1'\nuser = 'me'\nport = %d\n%s", i+1, test.route))
		}
		synctest.Test(t, func(t *testing.T) {
			var begun atomic.Int32
			finish := make(chan struct{})
			defer close(finish)
			go w.engine.newBatch(Command{}).spread(names, test.parallel, func(int) {
				begun.Add(1)
				<-finish
			})
			synctest.Wait()
			if got := int(begun.Load()); got != test.want {
				t.Errorf("%+v: %d at once", test, got)
			}
		})
	}
}
