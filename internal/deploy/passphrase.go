package deploy

import (
	"context"
	"sync"

	"github.com/spark-remote/spark-remote/internal/core/engine"
)

// rememberingPassphrases returns an engine that asks for each only once, since a rollout logs in several times.
func rememberingPassphrases(e *engine.Engine) *engine.Engine {
	if e.AskSecret == nil {
		return e
	}
	var mu sync.Mutex
	answers := map[string]string{}
	remembering := *e
	remembering.AskSecret = func(ctx context.Context, prompt string) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if answer, known := answers[prompt]; known {
			return answer, nil
		}
		answer, err := e.AskSecret(ctx, prompt)
		if err == nil {
			answers[prompt] = answer
		}
		return answer, err
	}
	return &remembering
}
