package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/render"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/internal/importer"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

func (a *app) addCommand() *cobra.Command {
	var backendName, identity, jump string
	var tags, assignments []string
	var trust inventory.TrustOptions
	var fromSSH importer.OneRequest
	command := &cobra.Command{
		Use:   "add NAME [USER@HOST[:PORT]]",
		Short: "Register a target",
		Long: `Add writes targets/NAME.toml. For an SSH target it also pins the host key: by
--fingerprint, by --host-key, or on a terminal by asking for the key's true
fingerprint. With none of these, the target is saved untrusted. Adding it again
never resets its trust.

With no address, NAME is a host in ~/.ssh/config, or is itself USER@HOST. It is
added as ssh reaches it, with its jump hosts, and pinned from --known-hosts.`,
		Example: `  spark-remote add web deploy@web.example.com
  spark-remote add db deploy@10.0.0.5 --jump web --tag prod --fingerprint "$DB_HOST_KEY"
  spark-remote add gpu --known-hosts ~/.ssh/known_hosts
  spark-remote add box --backend local`,
		Args: cobra.RangeArgs(1, 2),
	}
	flags := command.Flags()
	flags.StringVarP(&identity, "identity", "i", "", "the private key's `file`, or a .pub whose key is in ssh-agent")
	flags.StringVar(&jump, "jump", "", "the `target` to connect through")
	flags.StringSliceVar(&tags, "tag", nil, "a `tag` to select it by; may be repeated")
	flags.StringVar(&backendName, "backend", targets.SSH, "the `backend`: "+strings.Join(backend.Names(), ", "))
	flags.StringArrayVar(&assignments, "set", nil, "any other setting, as `KEY=VALUE`; may be repeated")
	hostKeyFlags(command, &trust)
	flags.StringVar(&fromSSH.KnownHosts, "known-hosts", "", "pin the host keys that this `file` holds for it")
	flags.BoolVar(&fromSSH.ProxyCommands, "proxy-commands", false,
		"also copy a ProxyCommand from ~/.ssh/config, which later logins will run here")
	onlyOneOf(command, "fingerprint", "host-key", "known-hosts")
	a.key.addVariableTo(command)
	command.RegisterFlagCompletionFunc("jump", a.completeNames)
	command.RegisterFlagCompletionFunc("tag", a.completeTags)
	backends := cobra.FixedCompletions(backend.Names(), cobra.ShellCompDirectiveNoFileComp)
	command.RegisterFlagCompletionFunc("backend", backends)
	command.RunE = a.withInventory(func(ctx context.Context, inv *inventory.Inventory, args []string) error {
		if flags.Changed("known-hosts") && (fromSSH.KnownHosts == "" || !backend.IsHost(backendName)) {
			return errors.New("--known-hosts needs a file, and an SSH target")
		}
		settings := []targets.Setting{{Key: "backend", Value: backendName}}
		if len(args) == 2 {
			address, err := addressSettings(args[1])
			if err != nil {
				return err
			}
			settings = append(settings, address...)
		}
		flagged := []targets.Setting{
			{Key: "identity_file", Value: identity},
			{Key: "jump", Value: jump},
			{Key: "tags", Value: strings.Join(tags, ",")},
		}
		for _, flag := range flagged {
			if flag.Value != "" {
				assignments = append([]string{flag.Key + "=" + flag.Value}, assignments...)
			}
		}
		more, err := parseAssignments(assignments)
		if err != nil {
			return err
		}
		name := args[0]
		settings = append(settings, more...)
		hasAddress := slices.ContainsFunc(settings, func(setting targets.Setting) bool { return setting.Key == "host" })
		if backend.IsHost(backendName) && !hasAddress {
			if flags.Changed("fingerprint") || flags.Changed("host-key") {
				return errors.New("an SSH target needs an address, if its key is named: add NAME USER@HOST")
			}
			fromSSH.Destination, fromSSH.Settings = name, more
			if name, err = a.addFromSSH(ctx, inv, fromSSH); err != nil {
				return err
			}
			// The target is there now. What is left to do is its trust.
			settings = more
		} else if fromSSH.KnownHosts != "" {
			return a.addAndCopyPins(ctx, inv, name, settings, fromSSH.KnownHosts)
		}
		return a.guided(command, &trust, func() report.Report { return inv.Add(ctx, name, settings, trust) })
	})
	return command
}

func (a *app) addAndCopyPins(
	ctx context.Context, inv *inventory.Inventory, name string, settings []targets.Setting, knownHosts string,
) error {
	r := inv.Add(ctx, name, settings, inventory.TrustOptions{})
	if r.OK {
		r = a.copyPins(ctx, inv, inventory.Selection{Names: []string{name}}, knownHosts)
		r.Command = "add"
	}
	a.finish(r, func(out render.Printer) { out.List(r.Results) })
	return nil
}

// addressSettings only splits; the targets package judges each part.
func addressSettings(address string) ([]targets.Setting, error) {
	address = strings.TrimPrefix(address, "ssh://")
	at := strings.LastIndexByte(address, '@')
	if at <= 0 || at == len(address)-1 {
		return nil, fmt.Errorf("%q is not an address; write USER@HOST or USER@HOST:PORT", address)
	}
	if strings.Contains(address[:at], ":") {
		return nil, errors.New("an address can't hold a password; logins are by key only. " +
			"If the colon is part of the user name, give that with --set user=NAME")
	}
	host, port := address[at+1:], "22"
	if name, number, err := net.SplitHostPort(host); err == nil && number != "" {
		host, port = name, number
	}
	return []targets.Setting{
		{Key: "host", Value: host},
		{Key: "port", Value: port},
		{Key: "user", Value: address[:at]},
	}, nil
}

func parseAssignments(assignments []string) ([]targets.Setting, error) {
	var settings []targets.Setting
	for _, assignment := range assignments {
		key, value, ok := strings.Cut(assignment, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("%q is not KEY=VALUE", assignment)
		}
		value = withLocalPaths(key, value)
		settings = append(settings, targets.Setting{Key: key, Value: value})
	}
	return settings, nil
}

// withLocalPaths makes the relative paths in a setting absolute, since a target's file takes no others.
func withLocalPaths(key, value string) string {
	switch strings.TrimRight(key, "+-") {
	case "identity_file", "certificate_file":
		if value != "" {
			return localPath(value)
		}
	case "identity_agent":
		if strings.ContainsAny(value, "./") {
			return localPath(value)
		}
	case "identity_files":
		if value != "" && !strings.HasPrefix(value, "[") {
			var paths []string
			for _, path := range strings.FieldsFunc(value, func(r rune) bool { return r == ',' }) {
				paths = append(paths, localPath(strings.TrimSpace(path)))
			}
			return tomlfile.List(paths)
		}
	}
	return value
}
