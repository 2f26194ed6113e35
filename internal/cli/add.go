package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

func (a *app) addCommand() *cobra.Command {
	var backendName, identity, jump string
	var tags, assignments []string
	var trust inventory.TrustOptions
	command := &cobra.Command{
		Use:   "add NAME [USER@HOST[:PORT]]",
		Short: "Register a target",
		Long: `Add writes targets/NAME.toml. For an SSH target it also pins the host key: by
--fingerprint, by --host-key, or on a terminal by asking for the key's true
fingerprint. With none of these, the target is saved untrusted. Adding it again
never resets its trust.`,
		Example: `  spark-remote add web deploy@web.example.com
  spark-remote add db deploy@10.0.0.5 --jump web --tag prod --fingerprint "$DB_HOST_KEY"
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
	a.key.addVariableTo(command)
	command.RegisterFlagCompletionFunc("jump", a.completeNames)
	command.RegisterFlagCompletionFunc("tag", a.completeTags)
	backends := cobra.FixedCompletions(backend.Names(), cobra.ShellCompDirectiveNoFileComp)
	command.RegisterFlagCompletionFunc("backend", backends)
	command.RunE = a.withInventory(func(ctx context.Context, inv *inventory.Inventory, args []string) error {
		settings := []targets.Setting{{Key: "backend", Value: backendName}}
		if len(args) == 2 {
			address, err := addressSettings(args[1])
			if err != nil {
				return err
			}
			settings = append(settings, address...)
		} else if backend.IsHost(backendName) && len(assignments) == 0 {
			return errors.New("an SSH target needs an address: add NAME USER@HOST")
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
		return a.guided(command, &trust, func() report.Report {
			return inv.Add(ctx, args[0], append(settings, more...), trust)
		})
	})
	return command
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
