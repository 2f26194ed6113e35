package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/plainenv"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

// The runners.
const (
	runnerNone    = "none"
	runnerProcess = "process"
	runnerSystemd = "systemd"
)

const (
	mostKept             = 50
	longestHealthTimeout = 10 * time.Minute
)

// An App is one file of the apps folder, known to be valid.
type App struct {
	Name          string            `toml:"-"`
	Version       int               `toml:"version"`
	Path          string            `toml:"path"`
	Runner        string            `toml:"runner"`
	Start         []string          `toml:"start"`
	Health        string            `toml:"health"`
	HealthHost    string            `toml:"health_host"`
	HealthTimeout units.Duration    `toml:"health_timeout"`
	Keep          int               `toml:"keep"`
	EnvFile       string            `toml:"env_file"`
	Env           map[string]string `toml:"env"`
	Shared        []string          `toml:"shared"`
	PublicPorts   []int             `toml:"public_ports"`

	notForHosts error
}

// CheckForHosts refuses an app whose file does not say how to run it.
func (a App) CheckForHosts() error { return a.notForHosts }

// AppNames lists the apps of a home.
func AppNames(home state.Home) []string {
	var names []string
	entries, _ := os.ReadDir(home.Path("apps"))
	for _, entry := range entries {
		if name, isTOML := strings.CutSuffix(entry.Name(), ".toml"); isTOML && targets.CheckName(name) == nil {
			names = append(names, name)
		}
	}
	return names
}

// LoadApp reads apps/NAME.toml.
func LoadApp(home state.Home, name string) (App, error) {
	if err := targets.CheckName(name); err != nil {
		return App{}, err
	}
	file := home.Path("apps", name+".toml")
	data, err := textfile.Read(file, tomlfile.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return App{}, fault.New(report.ConfigInvalid, fault.Ours("deploy --help"),
			"there is no app %s; describe it in %s", name, fault.Tilde(file))
	}
	if err != nil {
		return App{}, textfile.Unreadable(file, err)
	}
	app := App{Name: name, HealthTimeout: units.Duration(30 * time.Second), Keep: 5}
	parsed, err := tomlfile.Decode(file, data, 1, &app)
	if err != nil {
		return App{}, err
	}
	if slices.Equal(parsed.Keys(), []string{"version"}) && app.Version == 1 {
		app.Runner, app.notForHosts = runnerNone, parsed.Errorf("path",
			"must be given for an SSH target; only a platform needs no more than the version")
		return app, nil
	}
	if key, problem := app.validate(); key != "" {
		return App{}, parsed.Errorf(key, "%s", problem)
	}
	app.Path = path.Clean(app.Path)
	slices.Sort(app.PublicPorts)
	if len(app.settings()) > maxSettings {
		return App{}, parsed.Errorf(app.longestKey(),
			"is too long for a host to keep; put long arguments and values in a script inside the release")
	}
	return app, nil
}

// validate returns the first key that is wrong, and why.
func (a App) validate() (key, problem string) {
	runs := a.Runner != runnerNone
	command := strings.Join(a.Start, " ")
	health, healthProblem := parseHealth(a.Health)
	sharedProblem, envProblem := a.sharedProblem(), a.envProblem()
	for _, rule := range []struct {
		key     string
		broken  bool
		problem string
	}{
		{"version", a.Version != 1, "must be 1"},
		{
			"path", !strings.HasPrefix(a.Path, "/") && !strings.HasPrefix(a.Path+"/", "~/"),
			"must be an absolute path, or start with ~/",
		},
		{"path", !isPlain(a.Path), "must hold no .. and no control character"},
		{
			"path", path.Clean(a.Path) == "/" || path.Clean(a.Path) == "~",
			`can't be / or the home itself; name a folder for the app alone, such as "~/shop"`,
		},
		{
			"runner", !slices.Contains([]string{runnerNone, runnerProcess, runnerSystemd}, a.Runner),
			`must be "none", "process" or "systemd"`,
		},
		{
			"start", runs && (len(a.Start) == 0 || !isInside(a.Start[0])),
			`must begin with a program inside the release, such as ["bin/shop", "--port", "8080"]`,
		},
		{"start", !runs && len(a.Start) > 0, `means nothing with runner = "none"`},
		{"start", strings.Contains(command, "\x00"), "holds a NUL character"},
		{
			"start", strings.Contains(redact.String(command), "[REDACTED]"),
			"seems to hold a secret, which every user of the host could read; put it in env_file",
		},
		{"health", healthProblem != "", healthProblem},
		{"health_host", a.HealthHost != "" && health.kind != "http", "needs an http or https URL in health"},
		{"health_host", a.HealthHost != "" && !isHostHeader(a.HealthHost), `must be a name such as "shop.example"`},
		{"shared", sharedProblem != "", sharedProblem},
		{"env", len(a.Env) > 0 && !runs, `means nothing with runner = "none"`},
		{"env", envProblem != "", envProblem},
		{
			"health_timeout", a.HealthTimeout < units.Duration(time.Second) ||
				a.HealthTimeout > units.Duration(longestHealthTimeout), "must be from 1s to 10m",
		},
		{"keep", a.Keep < 1 || a.Keep > mostKept, "must be from 1 to " + strconv.Itoa(mostKept)},
		{
			"env_file", a.EnvFile != "" && (!isInside(a.EnvFile) || !strings.HasPrefix(a.EnvFile, "shared/")),
			`must be a file in shared/, such as "shared/app.env"`,
		},
		{"env_file", a.EnvFile != "" && !runs, `means nothing with runner = "none"`},
		{
			"public_ports", slices.ContainsFunc(a.PublicPorts, func(port int) bool {
				return port < 1 || port > 65535
			}), "must hold ports from 1 to 65535",
		},
	} {
		if rule.broken {
			return rule.key, rule.problem
		}
	}
	return "", ""
}

func (a App) longestKey() string {
	sizes := map[string]int{
		"start": len(fmt.Sprint(a.Start)), "env": len(fmt.Sprint(a.Env)), "shared": len(fmt.Sprint(a.Shared)),
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(sizes)), func(x, y string) int { return sizes[x] - sizes[y] })
}

func (a App) envProblem() string {
	if _, isSet := a.Env["SPARK_REMOTE_APP"]; isSet {
		return "sets SPARK_REMOTE_APP, by which a deploy finds the app's processes"
	}
	return plainenv.Problem(a.Env, "put it in env_file")
}

func isHostHeader(text string) bool {
	return regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}(:[0-9]{1,5})?$`).MatchString(text)
}

func isPlain(name string) bool {
	return !strings.ContainsFunc(name, unicode.IsControl) && !slices.Contains(strings.Split(name, "/"), "..")
}

func isInside(name string) bool { return isPlain(name) && path.Clean(name) != "." && !path.IsAbs(name) }

// A healthCheck is a health URL in the parts that the script takes. The zero value is none.
type healthCheck struct{ kind, scheme, host, port, authority, resource string }

// parseHealth allows only loopback, since any other address may lead to another machine's copy of the app.
func parseHealth(text string) (check healthCheck, problem string) {
	if text == "" {
		return healthCheck{}, ""
	}
	parsed, err := url.Parse(text)
	if err != nil || !slices.Contains([]string{"http", "https", "tcp"}, parsed.Scheme) || parsed.Opaque != "" ||
		strings.ContainsRune(text, ' ') {
		return check, `must be a URL such as "http://127.0.0.1:8080/healthz" or "tcp://127.0.0.1:8080"`
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), usualPorts[parsed.Scheme]), 10, 16)
	address, _ := netip.ParseAddr(parsed.Hostname())
	switch {
	case err != nil || port == 0:
		return check, "needs a port from 1 to 65535"
	case parsed.Hostname() != "localhost" && (!address.IsLoopback() || address.Zone() != ""):
		return check, "must name 127.0.0.1, [::1] or localhost, so that no other machine can answer for this one"
	case parsed.User != nil || redact.String(text) != text:
		return check, "seems to hold a secret; use a URL that needs none"
	}
	check = healthCheck{
		"http", parsed.Scheme, parsed.Hostname(), strconv.FormatUint(port, 10), parsed.Host, parsed.RequestURI(),
	}
	if parsed.Scheme == "tcp" {
		check.kind = "connect"
		check.resource = ""
	}
	return check, ""
}

var usualPorts = map[string]string{"http": "80", "https": "443"}

// address is how each script's input begins, and what a grant covers.
func (a App) address() string { return a.Name + " " + declared.Encode(a.Path) }

// Grant permits the deploy scripts for this app at this path.
func (a App) Grant() lane.Grant { return lane.DeployGrant(a.Name, a.Path, a.address()) }
