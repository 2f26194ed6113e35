package judge

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/listener"
	"github.com/spark-remote/spark-remote/report"
)

func judgeListeners(x exam) report.Check {
	expected, inbound := x.Target.Expect.Ports, x.Target.Manifest.Inbound
	strict := expected != nil || inbound == capability.InboundNone
	if !x.done("listeners") {
		return x.stuck(strict, fault.OnTarget("ss -ltn"), "ss or netstat")
	}
	next := showVitals(x.Evidence)
	if _, told := x.Facts.Get("listeners"); !told {
		return x.unknown(strict, next, "neither ss, /proc/net/tcp nor netstat lists this system's ports")
	}
	open, whole := x.listeners()
	var ports, unexpected, unguarded, cures []string
	for _, listener := range open {
		port := int(listener.Port())
		ports = append(ports, strconv.Itoa(port))
		if !slices.Contains(expected, port) {
			unexpected = append(unexpected, listener.String())
			if service, known := openByDefault[port]; known {
				unguarded = append(unguarded, fmt.Sprintf("%v (%s)", listener, service.name))
				cures = append(cures, service.cure(port))
			}
		}
	}
	ports, cures = slices.Compact(ports), slices.Compact(cures)
	declare := "expect.ports=" + strings.Join(ports, ",")
	switch {
	case inbound == capability.InboundNone && len(open) > 0:
		check := x.fail(next, "listening beyond loopback on %s; the manifest says inbound none", few(addresses(open)))
		check.Details = cures
		return orDeclare(check, x.Evidence, "manifest.inbound=authenticated")
	case expected != nil && len(unexpected) > 0:
		check := x.fail(next, "listening on %s, which expect.ports does not list", few(unexpected))
		check.Details = cures
		if whole && len(ports) <= 20 {
			return orDeclare(check, x.Evidence, declare)
		}
		return check
	case len(unguarded) > 0 && inbound != capability.InboundPublic:
		check := x.warn(next,
			"listening on %s, where the usual service asks for no login; bind it to loopback", few(unguarded))
		check.Details = append(cures, "manifest.inbound=public closes nothing: it says that the port is meant to be open")
		return orDeclare(check, x.Evidence, "manifest.inbound=public")
	case x.socketsAreHidden():
		return x.unknown(strict, fault.OnTarget("sudo sockstat -l"),
			"can't tell: security.bsd.see_other_uids is 0, which hides other accounts' sockets")
	case x.scriptIsBefore(2) && (len(open) == 0 || x.text("ostype") != "Linux"):
		// That script took a failure of ss, and sockets that FreeBSD hides, for no listener.
		if strict {
			return x.unknown(strict, fault.Ours("authorize %s", x.Target.Name), "the key is locked to an earlier probe")
		}
		return x.needsNewerProbe("can't tell")
	case !whole:
		return x.unknown(strict, next, "the list of listeners is too long, or can't be read in full")
	case len(open) == 0:
		return x.pass("nothing listens beyond loopback")
	}
	return x.pass("open beyond loopback: TCP %s", few(ports))
}

// An openService comes with no authentication.
type openService struct {
	name     string
	loopback string // the setting that binds it to loopback
}

// openByDefault holds the service that is usually found on a port.
var openByDefault = map[int]openService{
	2375:  {"Docker", "-H tcp://127.0.0.1:2375"},
	2379:  {"etcd", "--listen-client-urls http://127.0.0.1:2379"},
	6379:  {"Redis", "bind 127.0.0.1 in redis.conf"},
	8265:  {"Ray", "--dashboard-host 127.0.0.1"},
	9200:  {"Elasticsearch", "http.host: 127.0.0.1 in elasticsearch.yml"},
	11211: {"memcached", "-l 127.0.0.1"},
	11434: {"Ollama", "OLLAMA_HOST=127.0.0.1"},
	27017: {"MongoDB", "bindIp: 127.0.0.1 in mongod.conf"},
}

func (s openService) cure(port int) string {
	return fmt.Sprintf("restart %s with %s; in a container, publish 127.0.0.1:%d:%[3]d", s.name, s.loopback, port)
}

// listeners are those beyond loopback, by port.
func (x exam) listeners() (open []netip.AddrPort, whole bool) {
	items, whole := x.list("listeners")
	whole = whole && !x.socketsAreHidden()
	for _, item := range items {
		socket, ok := listener.Parse(item)
		whole = whole && ok
		if ok && !socket.Addr().IsLoopback() {
			open = append(open, socket)
		}
	}
	slices.SortFunc(open, byPort)
	return slices.Compact(open), whole
}

func (x exam) socketsAreHidden() bool {
	return x.text("others-seen") == "0" && x.text("uid") != "0"
}

func addresses(listeners []netip.AddrPort) []string {
	names := make([]string, len(listeners))
	for i, listener := range listeners {
		names[i] = listener.String()
	}
	return names
}
