package gate

import (
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/marks"
)

// checkMarks finds out whether the call could execute an artifact.
func (r *review) checkMarks() error {
	if len(r.executed) == 0 {
		return nil
	}
	reader := marks.NewReader(r.home)
	for _, name := range r.executed {
		marked, err := reader.IsMarked(name)
		if err != nil {
			return err
		}
		if marked {
			r.meets(rules.RunUntrusted)
		}
	}
	return nil
}
