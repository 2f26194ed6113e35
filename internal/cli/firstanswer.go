package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/base/proxycommand"
	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/cli/terminal"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/importer"
	"github.com/spark-remote/spark-remote/report"
)

// targetFor returns the name of the target for doctor's one argument. If that is a host that ssh
// reaches and no target yet, a person at a terminal may add it. Nothing else adds a target this way.
func (a *app) targetFor(ctx context.Context, inv *inventory.Inventory, destination string) (string, error) {
	if name, known := inv.Recognise(destination); known {
		return name, nil
	}
	request := importer.OneRequest{Destination: destination, AsSSH: true, ProxyCommands: true}
	one, err := importer.ReadOne(ctx, inv, request)
	if err != nil && !strings.Contains(destination, "@") && !slices.Contains(inv.SSHAliases(), destination) {
		return destination, nil // Doctor says that there is no such target.
	}
	if err != nil {
		return "", err
	}
	add := addCommandFor(destination, one.KnownHosts)
	if err := one.Refusal(add); err != nil {
		return "", err
	}
	if !slices.ContainsFunc(one.Hops, isNew) {
		return one.Name(), nil
	}
	if at := slices.IndexFunc(one.Hops, (*importer.Item).Revoked); at >= 0 {
		return "", fault.New(report.HostKeyRevoked, fault.OnClient("grep -n @revoked %s", one.KnownHosts),
			"the key that ssh has for %s is revoked, so nothing was added", one.Hops[at].Name)
	}
	unknown := fault.New(report.TargetUnknown, add,
		"%s is no target yet. Adding it trusts the host keys that ssh trusts for it, which needs a person's yes",
		destination)
	unknown.NeedsHuman = true
	if !terminal.Present() {
		return "", unknown
	}
	// With nothing to copy, the question for the fingerprint is the only one.
	if slices.ContainsFunc(one.Hops, needsConsent) {
		answer, err := terminal.Ask(ctx, describeRoute(one)+"Add it, and go on? Type yes: ")
		if err != nil {
			return "", err
		}
		if !slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
			return "", unknown
		}
	}
	if err := one.Add(ctx); err != nil {
		return "", err
	}
	return one.Name(), a.trustHops(ctx, inv, one)
}

func isNew(hop *importer.Item) bool { return hop.Action == importer.Add }

func needsConsent(hop *importer.Item) bool {
	return hop.Trust.Copied || (isNew(hop) && len(hop.Target.ProxyCommand)+len(hop.Trust.Pins) > 0)
}

func addCommandFor(destination, knownHosts string) report.Next {
	if knownHosts == "" {
		return fault.Ours("add %s", destination)
	}
	return fault.Ours("add %s --known-hosts %s", destination, knownHosts)
}

// describeRoute shows all that a yes would trust or run.
func describeRoute(one *importer.One) string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintln(&text, outcome.CleanLine(fmt.Sprintf(format, args...))) }
	line("%s is no target yet. This is how ssh reaches it:", one.Name())
	for _, hop := range one.Hops {
		line("  %s  %s", hop.Name, render.Address(inventory.Describe(hop.Target, hop.Via)))
		if shown, _ := proxycommand.Mask(hop.Target.ProxyCommand); len(shown) > 0 {
			line("    each login runs this proxy command here:")
			for _, argument := range shown {
				line("      %s", fault.Quote(argument))
			}
		}
		whose := "pinned already"
		if hop.Trust.Copied {
			whose = "trusted by ssh, and to be pinned"
		}
		for _, pin := range hop.Trust.Pins {
			if pin.Authority {
				line("    any key certified by %s  %s", knownhosts.Describe(pin.Key), whose)
			} else {
				line("    %s  %s", knownhosts.Describe(pin.Key), whose)
			}
		}
		if hop.Trust.Problem != "" {
			line("    %s", hop.Trust.Problem)
		}
	}
	return text.String()
}

// trustHops asks for the fingerprint of each hop that has no pin. If one stays without,
// it removes that hop and those behind it again, so that a mistyped address leaves nothing.
func (a *app) trustHops(ctx context.Context, inv *inventory.Inventory, one *importer.One) error {
	confirm := func(ctx context.Context, host report.Result, offered string) (string, error) {
		printerTo(a.Stderr).Heading(report.Mutating, readingKeyOf(host))
		return askFingerprint(ctx, offered)
	}
	for i, hop := range one.Hops {
		if len(hop.Trust.Pins) > 0 {
			continue
		}
		r := inv.Trust(ctx, hop.Name, inventory.TrustOptions{Confirm: confirm})
		if r.OK {
			continue
		}
		for _, added := range slices.Backward(one.Hops[i:]) {
			if isNew(added) {
				inv.Remove(inventory.Selection{Names: []string{added.Name}})
			}
		}
		if r.Error != nil {
			return r.Error
		}
		return r.Results[0].Error
	}
	return nil
}

// addFromSSH is add with no address. It returns the target's name.
func (a *app) addFromSSH(ctx context.Context, inv *inventory.Inventory, request importer.OneRequest) (string, error) {
	one, err := importer.ReadOne(ctx, inv, request)
	if errors.Is(err, importer.ErrNoSuchAlias) {
		return "", errors.New("an SSH target needs an address, unless it is a host in ~/.ssh/config: add NAME USER@HOST")
	} else if err != nil {
		return "", err
	}
	again := addCommandFor(request.Destination, request.KnownHosts)
	if request.ProxyCommands {
		again.Command += " --proxy-commands"
	}
	for _, setting := range request.Settings {
		if setting.Key != "proxy_command" {
			again.Command += " --set " + fault.Quote(setting.Key+"="+setting.Value)
		}
	}
	if err := one.Refusal(again); err != nil {
		return "", err
	}
	if err := one.Add(ctx); err != nil {
		return "", err
	}
	for _, hop := range one.Hops {
		remarks := hop.Warnings
		if hop.Trust.Problem != "" {
			remarks = append(remarks, hop.Trust.Problem)
		}
		if isNew(hop) && hop.Name != one.Name() {
			remarks = append(remarks, "added as a jump host")
		}
		for _, remark := range outcome.CleanLines(remarks) {
			printerTo(a.Stderr).Line("note: %s: %s", hop.Name, remark)
		}
	}
	return one.Name(), nil
}
