package sparkremote

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/outcome"
	"github.com/spark-remote/spark-remote/internal/core/inventory"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// Targets lists every target, without connecting. One whose file is broken is a
// failed result among the others.
func (c *Client) Targets() (report.Report, error) {
	return withError(c.inventory.List("list", inventory.Selection{}))
}

// AddOptions define a target. A zero field leaves the default.
type AddOptions struct {
	Backend      string // targets.SSH if empty
	Host         string
	Port         int
	User         string
	IdentityFile string // absolute, or below ~/
	Jump         string // another target's name
	Tags         []string
	// Settings are any other keys of the target's file, such as manifest.privilege.
	Settings []targets.Setting
	// Fingerprint is that of one of the host's keys, learned by another route than
	// the connection. Without it, an SSH target is saved untrusted.
	Fingerprint string
}

// Add registers a target. With a fingerprint it connects, without logging in,
// and saves nothing unless the host holds that key. Adding the same target again
// is no error; one of that name with other settings is left as it is.
func (c *Client) Add(ctx context.Context, name string, options AddOptions) (report.Report, error) {
	port := ""
	if options.Port != 0 {
		port = strconv.Itoa(options.Port)
	}
	settings := slices.DeleteFunc([]targets.Setting{
		{Key: "backend", Value: options.Backend},
		{Key: "host", Value: options.Host},
		{Key: "port", Value: port},
		{Key: "user", Value: options.User},
		{Key: "identity_file", Value: options.IdentityFile},
		{Key: "jump", Value: options.Jump},
		{Key: "tags", Value: strings.Join(options.Tags, ",")},
	}, func(setting targets.Setting) bool { return setting.Value == "" })
	return withError(c.inventory.Add(ctx, name, append(settings, options.Settings...),
		inventory.TrustOptions{Fingerprint: options.Fingerprint}))
}

// TrustOptions say which host key to pin.
type TrustOptions struct {
	// Fingerprint is required: SHA256:…, or a line that ssh-keygen -l prints.
	Fingerprint string
	// Replace lets that key take the place of the ones that are pinned.
	Replace bool
}

// Trust connects, without logging in, and pins the key if the host holds it.
func (c *Client) Trust(ctx context.Context, name string, options TrustOptions) (report.Report, error) {
	return withError(c.inventory.Trust(ctx, name, inventory.TrustOptions{
		Fingerprint: options.Fingerprint,
		Replace:     options.Replace,
	}))
}

// Remove forgets a target, and its pin unless another target uses that.
func (c *Client) Remove(name string) (report.Report, error) {
	if err := targets.CheckName(name); err != nil {
		return withError(outcome.Failure("remove", report.ReadOnly, err))
	}
	return withError(c.inventory.Remove(inventory.Selection{Names: []string{name}}))
}
