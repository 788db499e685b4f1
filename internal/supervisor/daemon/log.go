package daemon

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// MaxLogLines is how many lines about one agent are logged in a minute.
	MaxLogLines = 120
	maxBusLog   = 1 << 20
)

func newLog(to *os.File) zerolog.Logger {
	if !isTerminal(to) {
		return zerolog.New(to).With().Timestamp().Logger()
	}
	writer := zerolog.ConsoleWriter{Out: to, TimeFormat: time.TimeOnly, NoColor: os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb"}
	return zerolog.New(writer).With().Timestamp().Logger()
}

func agentLog(log zerolog.Logger, name string) zerolog.Logger {
	return log.With().Str("agent", name).Logger().Sample(&zerolog.BurstSampler{Burst: MaxLogLines, Period: time.Minute})
}

// reporter logs what is new in each report of one process.
type reporter struct {
	log       zerolog.Logger
	agent     string
	problems  []wire.Problem
	strangers []string
	approvals int
	warned    uint64
}

// changes takes a cleaned report.
func (r *reporter) changes(h wire.Health) {
	for _, p := range h.Problems {
		if !slices.Contains(r.problems, p) {
			r.warn(p)
		}
	}
	for _, p := range r.problems {
		if !slices.ContainsFunc(h.Problems, func(now wire.Problem) bool { return now.Code == p.Code && now.File == p.File }) {
			r.log.Info().Str("code", string(p.Code)).Msg("no longer so: " + p.Cause())
		}
	}
	for _, w := range h.Warnings {
		if w.Seq > r.warned {
			r.warned = w.Seq
			r.warn(w.Problem)
		}
	}
	if slices.ContainsFunc(h.Strangers, func(id string) bool { return !slices.Contains(r.strangers, id) }) {
		r.log.Info().Str("remedy", "`supervisor status` shows the id to add").Msg("a sender who is not listed was not heard")
	}
	if h.Approvals > r.approvals {
		r.log.Info().Int("approvals", h.Approvals).Str("remedy", "see `supervisor approvals`").Msg("an action waits for approval")
	}
	r.problems, r.strangers, r.approvals = h.Problems, h.Strangers, h.Approvals
}

func (r *reporter) warn(p wire.Problem) {
	explained := explain(r.agent, p)
	line := r.log.Warn().Str("code", string(p.Code)).Str("remedy", explained.Remedy)
	if p.Trace != "" {
		line = line.Str("trace", p.Trace)
	}
	line.Msg(explained.Cause)
}

// busTrouble keeps the server's complaints in a file of their own, because they may
// quote an agent. The file starts afresh when it is full.
func busTrouble(path string, log zerolog.Logger) func(string) {
	var mu sync.Mutex
	mention := rate.Sometimes{Interval: 10 * time.Minute}
	pace := rate.NewLimiter(10, 100)
	return func(line string) {
		if !pace.Allow() {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
		if info, err := os.Stat(path); err == nil && info.Size() > maxBusLog {
			flags |= os.O_TRUNC
		}
		file, err := os.OpenFile(path, flags, 0o600)
		if err == nil {
			defer file.Close()
			_, err = fmt.Fprintf(file, "%s %.1000s\n", time.Now().UTC().Format(time.RFC3339), terminal.Visible(line))
		}
		mention.Do(func() { log.Warn().Err(err).Str("file", path).Msg("the bus reported trouble") })
	}
}
