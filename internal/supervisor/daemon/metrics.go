package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/bulkhead/bulkhead/internal/supervisor/cluster"
)

const (
	maxScrapers   = 16
	scrapeTimeout = 30 * time.Second
)

func listenForMetrics(address string) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serve metrics: %w; change `metrics` in the fleet file", err)
	}
	return netutil.LimitListener(listener, maxScrapers), nil
}

// serveMetrics answers GET /metrics and GET /healthz, from the agents' latest reports.
func (d *Daemon) serveMetrics() {
	if d.metrics == nil {
		return
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{d})
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", d.serveHealth)
	server := &http.Server{
		Handler: mux, ReadTimeout: scrapeTimeout, WriteTimeout: scrapeTimeout, MaxHeaderBytes: 16 << 10,
		ErrorLog: stdlog.New(io.Discard, "", 0),
	}
	defer server.Close()
	d.log.Info().Stringer("address", d.metrics.Addr()).Msg("serving /metrics and /healthz")
	if err := server.Serve(d.metrics); !errors.Is(err, net.ErrClosed) {
		d.log.Error().Err(err).Msg("metrics are no longer served")
	}
}

// serveHealth answers 200 if every agent is running well or was stopped on purpose.
func (d *Daemon) serveHealth(w http.ResponseWriter, r *http.Request) {
	ailing, status := "", d.lastStatus(r.Context())
	if status.Cluster != nil && !status.Cluster.Connected {
		ailing = "\nthe cluster is not connected"
	}
	for _, a := range status.Agents {
		if a.State != Running && a.State != Stopped {
			ailing += fmt.Sprintf("\n%s %s", a.Name, a.State)
		}
	}
	if ailing != "" {
		http.Error(w, "not ok"+ailing, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// collector is unchecked, in Prometheus's sense: it describes nothing in advance.
type collector struct{ daemon *Daemon }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	status := c.daemon.lastStatus(context.Background())
	out <- prometheus.MustNewConstMetric(
		prometheus.NewDesc("bulkhead_confinement_missing", "Protections that this machine lacks.", nil, nil),
		prometheus.GaugeValue, float64(len(status.Missing)))
	collectCluster(out, status.Cluster)
	state := agentMetric("state", "1 for the state that the agent is in.", "state")
	problem := agentMetric("problems", "Faults that hold now, by code.", "code")
	restarts := agentMetric("restarts_total", "Restarts after a crash, a hang or a failed start.")
	for _, a := range status.Agents {
		for _, s := range []State{Starting, Running, Degraded, Backoff, Stopped, Failed} {
			value := 0.0
			if s == a.State {
				value = 1
			}
			out <- prometheus.MustNewConstMetric(state, prometheus.GaugeValue, value, a.Name, string(s))
		}
		codes := map[string]float64{}
		for _, p := range a.Problems {
			codes[string(p.Code)]++
		}
		for code, count := range codes {
			out <- prometheus.MustNewConstMetric(problem, prometheus.GaugeValue, count, a.Name, code)
		}
		out <- prometheus.MustNewConstMetric(restarts, prometheus.CounterValue, float64(a.Restarts), a.Name)
	}
	for _, g := range gauges {
		desc := agentMetric(g.name, g.help)
		for _, a := range status.Agents {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(g.value(a)), a.Name)
		}
	}
}

func collectCluster(out chan<- prometheus.Metric, status *cluster.Status) {
	if status == nil {
		return
	}
	connected := 0.0
	if status.Connected {
		connected = 1
	}
	out <- prometheus.MustNewConstMetric(
		prometheus.NewDesc("bulkhead_cluster_connected", "1 while this host has joined the cluster.", nil, nil), prometheus.GaugeValue, connected)
	waiting := prometheus.NewDesc("bulkhead_cluster_waiting", "Messages for another host that the cluster does not have yet.", []string{"host"}, nil)
	for _, link := range status.Links {
		out <- prometheus.MustNewConstMetric(waiting, prometheus.GaugeValue, float64(link.Waiting), link.Host)
	}
}

func agentMetric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("bulkhead_agent_"+name, help, append([]string{"agent"}, labels...), nil)
}

var gauges = []struct {
	name, help string
	value      func(AgentStatus) int
}{
	{"backlog", "Events accepted and not finished.", func(a AgentStatus) int { return a.Backlog }},
	{"unread", "Messages that wait on the bus.", func(a AgentStatus) int { return a.Unread }},
	{"approvals", "Actions that wait for a person.", func(a AgentStatus) int { return a.Approvals }},
	{"stuck", "Parked events and uncertain actions.", func(a AgentStatus) int { return len(a.Stuck) }},
	{"tokens_today", "Tokens used since midnight UTC.", func(a AgentStatus) int { return a.TokensToday }},
	{"tokens_per_day", "The daily token budget.", func(a AgentStatus) int { return a.TokensPerDay }},
	{"last_activity_seconds", "The Unix time of the latest work, or 0.", func(a AgentStatus) int { return int(max(a.LastActivity.Unix(), 0)) }},
}
