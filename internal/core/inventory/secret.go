package inventory

import (
	"context"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/secret"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// SetSecret stores a value in the keyring. The audit log gets only its name.
func (inv *Inventory) SetSecret(ctx context.Context, name, value string) error {
	if err := secret.Check(name, value); err != nil {
		return err
	}
	return inv.changeKeyring("set "+name, func() error { return secret.Set(ctx, name, value) })
}

// RemoveSecret deletes a value from the keyring.
func (inv *Inventory) RemoveSecret(ctx context.Context, name string) error {
	if _, found, err := secret.Get(ctx, name); err != nil {
		return err
	} else if !found {
		return fault.New(report.Usage, fault.Ours("secret list"), "the keyring holds no secret of that name")
	}
	return inv.changeKeyring("remove "+name, func() error { return secret.Remove(ctx, name) })
}

// changeKeyring audits the intent first. Its lock keeps the list of names whole.
func (inv *Inventory) changeKeyring(params string, change func() error) error {
	unlock, err := inv.Home.Lock("keyring")
	if err != nil {
		return err
	}
	defer unlock()
	record := audit.Record{
		Actor:    inv.actor(),
		Action:   "secret",
		Run:      state.NewID(),
		Params:   params,
		Decision: capability.Allow,
		Outcome:  audit.Started,
	}
	if err := inv.log.Append(record); err != nil {
		return err
	}
	record.Outcome = string(report.Pass)
	if err = change(); err != nil {
		record.Outcome, record.Code = string(report.Fail), fault.From(err).Code
	}
	inv.log.Append(record)
	return err
}
