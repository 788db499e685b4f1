package fleet

import (
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nkeys"

	"github.com/bulkhead/bulkhead/internal/strict"
)

const (
	maxHosts   = 100
	maxServers = 32
)

// Cluster is the NATS cluster through which a fleet's hosts reach each other.
type Cluster struct {
	Servers []string // each as tls://host:port
	Roots   []byte   // the authorities to trust, as PEM
	Secret  string   // names each host's private key
	// Keys has the public key of each host.
	Keys map[string]string
}

// Hosts lists the hosts in order.
func (c *Cluster) Hosts() []string { return slices.Sorted(maps.Keys(c.Keys)) }

func (l *loader) cluster() {
	key, t := Key{"cluster"}, l.file.Cluster
	if len(l.file.Hosts) == 0 {
		if l.lines.has(key) {
			l.fail(key, "a cluster joins hosts, and there are none; add a table such as [hosts.home] for each machine, or remove this one")
		}
		return
	}
	l.Cluster = &Cluster{Secret: l.secret(key.With("secret"), t.Secret), Keys: map[string]string{}}
	l.hosts()
	l.chooseHost()
	if !l.lines.has(key) {
		l.fail(Key{"hosts"}, "hosts reach each other through a NATS cluster; add a table [cluster], with `servers` and `secret`")
		return
	}
	if t.Secret == "" {
		l.fail(key.With("secret"), `is required: the name, such as "CLUSTER_KEY", under which each host has its own private key`)
	}
	l.servers(key.With("servers"), t.Servers)
	if l.Host != "" {
		l.Cluster.Roots = l.roots(key, t.CA)
	}
}

func (l *loader) hosts() {
	if len(l.file.Hosts) > maxHosts {
		l.fail(Key{"hosts"}, "there are over %d hosts; divide them between fleets", maxHosts)
	}
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(l.file.Hosts)) {
		key, public := Key{"hosts", name}, l.file.Hosts[name].Key
		switch {
		case !agentName.MatchString(name):
			l.fail(key, "a host's name starts with a lower-case letter, and has up to 32 lower-case letters, digits, hyphens and underscores")
		case strings.HasPrefix(public, "SU"):
			l.fail(key.With("key"), "this looks like a private key, so it is not shown; make a new pair with `supervisor cluster key`, and write the public one here")
		case !nkeys.IsValidPublicUserKey(public):
			l.fail(key.With("key"), "must be the host's public key, of 56 characters that start with U; `supervisor cluster key` makes a pair")
		case owners[public] != "":
			l.fail(key.With("key"), "%s has this key too, so each could act as the other; make another with `supervisor cluster key`", owners[public])
		}
		l.Cluster.Keys[name], owners[public] = public, name
	}
}

func (l *loader) servers(key Key, written []string) {
	if len(written) == 0 || len(written) > maxServers {
		l.fail(key, `must list from 1 to %d of the cluster's servers, such as "tls://nats1.example.org:4222"`, maxServers)
	}
	for i, server := range written {
		address, _ := strings.CutPrefix(server, "tls://")
		host, port, _ := net.SplitHostPort(address)
		_, badPort := strconv.ParseUint(port, 10, 16)
		if parsed, err := url.Parse(server); err != nil || parsed.Host != address || host == "" || badPort != nil || strings.Contains(host, ",") {
			l.fail(key.With(strconv.Itoa(i)), `each server is written as "tls://HOST:PORT", with no password or path; TLS is required`)
		}
	}
	l.Cluster.Servers = written
}

// place puts the agent on its host.
func (l *loader) place(a *Agent, t agentTable) {
	key := AgentKey(a.Name, "host")
	if l.Cluster == nil {
		if t.Host != "" {
			l.fail(key, "the fleet has no hosts; add [cluster] and [%s], or remove this key", Key{"hosts", t.Host})
		}
		return
	}
	a.Host, a.Remote = t.Host, t.Host != l.Host || t.Host == ""
	if _, known := l.Cluster.Keys[t.Host]; t.Host == "" {
		l.fail(key, "is required in a fleet with hosts; %s", strict.Suggest("", l.Cluster.Hosts()))
	} else if !known {
		l.fail(key, "there is no host %q under [hosts]; %s", t.Host, strict.Suggest(t.Host, l.Cluster.Hosts()))
	}
	if name := l.Cluster.Secret; name != "" && (t.Secret == name || l.file.Models[t.Model].Secret == name) {
		l.fail(Key{"cluster", "secret"}, "%s would be given this secret too, and no agent may hold a host's key; use another name", a.Name)
	}
}

// onlyElsewhere reports whether the model is for other hosts to reach and to trust.
func (l *loader) onlyElsewhere(model string) bool {
	for _, t := range l.file.Agents {
		if t.Model == model && t.Host == l.Host {
			return false
		}
	}
	return l.Cluster != nil
}

// HostKey reads this host's private key, and checks it against the public one.
func (f *Fleet) HostKey() (nkeys.KeyPair, error) {
	seed, err := f.readSecret(f.Cluster.Secret)
	if err != nil {
		return nil, err
	}
	pair, err := nkeys.FromSeed([]byte(seed))
	if err != nil {
		return nil, fmt.Errorf("the secret %s is not a private key; `supervisor cluster key` makes one", f.Cluster.Secret)
	}
	if public, _ := pair.PublicKey(); public != f.Cluster.Keys[f.Host] {
		return nil, fmt.Errorf("the secret %s is not the key of the host %s; its public half is %s, so correct the secret, the host or [hosts.%[2]s]", f.Cluster.Secret, f.Host, public)
	}
	return pair, nil
}
