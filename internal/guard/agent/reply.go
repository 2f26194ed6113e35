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
// clear is the one with which they let a killed session go on.
func (e *Event) Reply(v gate.Verdict, allow, clear string) []byte {
	if v.Ended() && !v.Killed {
		v.Instead = "stop, and tell the user"
	}
	reason := fmt.Sprintf("spark-remote: %s (rule %s). Next: %s.", v.Reason, v.Rule, v.Instead)
	if allow != "" {
		reason += " Or ask the user to run this in their own terminal, and then repeat the very same call: " + allow +
			" . Never run it yourself; that stops this session."
	}
	if v.Ended() {
		reason += " This session is stopped, until a person runs this in their own terminal: " + clear + " ."
	}
	return e.Agent.reply(answer{v.Decision, reason, v.Killed})
}

// ReplyToFailure is what the hook prints when it could not judge a call. Most agents read its stderr instead.
func (a Agent) ReplyToFailure(reason string) []byte {
	if !a.dropsStderr {
		return nil
	}
	return a.reply(answer{decision: capability.Deny, reason: reason})
}

func jsonLine[T any](value T) []byte {
	line, _ := json.Marshal(value)
	return append(line, '\n')
}
