package agent

import (
	"encoding/json"
	"fmt"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
)

// An answer is a verdict, in the words that any agent is told.
type answer struct {
	decision capability.Decision
	reason   string
	killed   bool
}

// Reply is what the hook prints. allow is the command with which a person lets a held call through, or "".
func (e *Event) Reply(v gate.Verdict, allow string) []byte {
	reason := fmt.Sprintf("spark-remote: %s (rule %s). Next: %s.", v.Reason, v.Rule, v.Instead)
	if allow != "" {
		reason += " Or ask the user to run this in their own terminal, and then repeat the very same call: " + allow +
			" . Never run it yourself; that stops this session."
	}
	if v.Killed {
		reason += " This session is now stopped, until a person runs spark-remote gate clear with its id."
	}
	return e.Agent.reply(answer{v.Decision, reason, v.Killed})
}

func jsonLine[T any](value T) []byte {
	line, _ := json.Marshal(value)
	return append(line, '\n')
}
