package fleet

import (
	"cmp"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/schedule"
)

// settings checks the keys above the first table.
func (l *loader) settings() {
	if l.file.Version != Version {
		l.fail(Key{"version"}, "the file must begin with `version = %d`", Version)
	}
	if len(l.file.Agents) == 0 {
		l.fail(Key{"agents"}, "the fleet has no agents; add a table such as [agents.desk], with `run` and `pin`")
	}
	l.Data = l.dataDir(l.file.Data)
	if info, err := os.Stat(l.Data); err == nil && !info.IsDir() {
		l.fail(Key{"data"}, "%s is a file; name a folder, which need not exist yet", l.Data)
	}
	l.User = cmp.Or(l.file.User, InstallationOf(l.Path).User, DefaultUser)
	if l.User == "root" || l.User == "0" {
		l.fail(Key{"user"}, "%s", neverRoot)
	}
	l.Zone = l.zone(Key{"zone"}, l.file.Zone, hostZone())
	if l.file.Metrics != "" {
		l.Metrics = l.metrics(l.file.Metrics)
	}
}

// zone returns the zone that is written, if it is known, or else the standard one.
func (l *loader) zone(key Key, written, standard string) string {
	if _, err := schedule.Zone(written); err != nil {
		l.fail(key, "%v", err)
		return standard
	}
	return cmp.Or(written, standard)
}

// hostZone finds the name of local time, which package time does not give.
func hostZone() string {
	link, _ := os.Readlink("/etc/localtime")
	named, _ := os.ReadFile("/etc/timezone")
	for _, name := range []string{strings.TrimPrefix(os.Getenv("TZ"), ":"), link, strings.TrimSpace(string(named))} {
		if _, below, isPath := strings.Cut(name, "zoneinfo/"); isPath {
			name = below
		}
		if _, err := schedule.Zone(name); err == nil && name != "" {
			return name
		}
	}
	return "UTC"
}

func (l *loader) metrics(address string) string {
	host, port, err := net.SplitHostPort(address)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		l.fail(Key{"metrics"}, `must be an address such as "127.0.0.1:9464", or ":9464" for loopback`)
		return ""
	}
	host = cmp.Or(host, "127.0.0.1")
	if !isLoopback(host) {
		l.warn(Key{"metrics"}, "anyone who can reach this address can read the agents' names and states; prefer 127.0.0.1")
	}
	return net.JoinHostPort(host, port)
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
