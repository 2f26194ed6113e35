package state

import (
	"errors"
	"os"
	"sync"
	"testing"
)

type counter struct {
	Version int `json:"version"`
	Count   int `json:"count"`
}

func newCounter(t *testing.T) Record[counter] {
	return Record[counter]{Home: Home{Dir: t.TempDir()}, Name: "tests/counter", Version: 1, Empty: counter{Version: 1}}
}

func increment(c *counter) error {
	c.Count++
	return nil
}

func TestUpdatesAtOnceLoseNothing(t *testing.T) {
	record := newCounter(t)
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() { Update(record, increment) })
	}
	writers.Wait()
	if got, err := record.Read(); got.Count != 20 || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWhenAnUpdateWrites(t *testing.T) {
	const one, newer = `{"version":1,"count":1}` + "\n", `{"version":2}`
	for _, test := range []struct {
		name, before, after string
		disposable, wantErr bool
		changeErr           error
	}{
		{name: "the change fails", before: one, after: one, changeErr: errors.New("no"), wantErr: true},
		{name: "nothing changed", before: one, after: one, changeErr: ErrUnchanged},
		{name: "damaged", before: "{", after: "{", wantErr: true},
		{name: "damaged and disposable", before: "{", after: one, disposable: true},
		{name: "newer and disposable", before: newer, after: newer, disposable: true, wantErr: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			record := newCounter(t)
			record.Disposable = test.disposable
			record.Home.StateDir("tests")
			os.WriteFile(record.Path(), []byte(test.before), 0o600)
			err := Update(record, func(c *counter) error {
				c.Count++
				return test.changeErr
			})
			if after, _ := os.ReadFile(record.Path()); string(after) != test.after || (err != nil) != test.wantErr {
				t.Errorf("the file holds %q, and the error is %v", after, err)
			}
		})
	}
}
