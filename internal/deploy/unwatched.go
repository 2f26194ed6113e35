package deploy

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/declared"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/report"
)

// warnIfUnwatched is needed because doctor knows only a target's declared checks, and nothing of an app's health.
func (a App) warnIfUnwatched(j *engine.Job) []report.Check {
	health, _ := parseHealth(a.Health)
	watches := func(check declared.Check) bool { return portAskedBy(check) == health.port }
	if a.Health == "" || slices.ContainsFunc(j.Target().Checks, watches) {
		return nil
	}
	// An https check would judge the certificate, which is seldom made out to loopback.
	keys := "connect = " + tomlfile.Quote(net.JoinHostPort(health.host, health.port))
	if health.scheme == "http" {
		keys = "http = " + tomlfile.Quote(a.Health)
		if a.HealthHost != "" {
			keys += " and host = " + tomlfile.Quote(a.HealthHost)
		}
	}
	return []report.Check{fault.Warned("unwatched", fault.Edit(j.Home().Path("targets", j.Name()+".toml")),
		"doctor will not notice if %s stops: add a [[check]] with %s", a.Name, keys)}
}

// portAskedBy is the port of the target itself at which a check wants an answer, or "".
func portAskedBy(check declared.Check) string {
	valueOf := func(key string) string {
		if found := regexp.MustCompile(`(?:^|, )` + key + ` = "?([^",]*)`).FindStringSubmatch(check.Text); found != nil {
			return strings.TrimSpace(found[1])
		}
		return ""
	}
	address := valueOf(check.Subject)
	switch {
	case valueOf("absent") == "true" || valueOf("protocol") == "udp":
		return ""
	case check.Subject == "port":
		return address
	case check.Subject == "connect" || check.Subject == "tls":
		address = "tcp://" + address
	case check.Subject != "http":
		return ""
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	if ip, _ := netip.ParseAddr(parsed.Hostname()); !ip.IsLoopback() && parsed.Hostname() != "localhost" {
		return ""
	}
	return cmp.Or(parsed.Port(), usualPorts[parsed.Scheme])
}
