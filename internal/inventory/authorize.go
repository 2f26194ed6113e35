package inventory

import (
	"context"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/probes"
)

// Authorize returns the line of authorized_keys with which the server itself
// lets a target's key run the catalogue's probes, and nothing else.
func (inv *Inventory) Authorize(ctx context.Context, name string) (string, error) {
	s := inv.Snapshot()
	defer s.Close()
	target, err := s.Named(name)
	if err != nil {
		return "", err
	}
	scanner, err := s.scanner(target)
	if err != nil {
		return "", err
	}
	key, err := scanner.LoginKey(ctx, target)
	if err != nil {
		return "", err
	}
	command := lane.LockedCommand(probes.All())
	return `restrict,command="` + command + `" ` + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + " spark-remote", nil
}
