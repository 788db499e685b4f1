package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (r *runtime) status(context.Context, wire.None) (wire.Health, error) { return r.health(), nil }

func (r *runtime) watch(ctx context.Context, revision uint64) (wire.Health, error) {
	until := time.Now().Add(wire.WatchPeriod)
	for {
		changed := r.report.changed.next()
		health, left := r.health(), time.Until(until)
		if health.Revision != revision || left <= 0 {
			return health, nil
		}
		if err := await(ctx, changed, left); err != nil {
			return health, err
		}
	}
}

func (r *runtime) health() wire.Health {
	health := r.report.health()
	_, busy := r.lanes.load()
	health.Finished = health.Finished && !busy
	for _, fault := range r.knowledge.Faults() {
		problem := wire.Problem{Code: wire.FileRefused, File: fault.File, Line: fault.Line, Rule: fault.Rule}
		if fault.Fragment {
			problem.Code = wire.FragmentKept
			r.report.warnOnce(problem)
			continue
		}
		health.Problems = append(health.Problems, problem)
	}
	if r.journal != nil {
		r.addLogged(&health)
	}
	health.Revision = r.report.revisionOf(fmt.Sprint(
		health.Problems, health.Warnings, health.Strangers, health.Stuck, health.Approvals, health.Finished))
	return health
}

// addLogged adds what the episode log says.
func (r *runtime) addLogged(health *wire.Health) {
	now, head := time.Now(), r.journal.Log().Head()
	health.Head = wire.Head{Seq: head.Seq, Hash: head.Hash}
	health.Stuck = journal.View(r.journal, func(s *journal.State) []wire.Stuck {
		health.Backlog, health.Approvals, health.Reminders = len(s.Turns), len(s.Approvals), len(s.Reminders)
		health.TokensToday, health.LastActivity = s.TokensOn(now), s.LastActivity
		if s.Overflowed > 0 {
			health.Problems = append(health.Problems, wire.Problem{Code: wire.StuckOverflow})
		}
		return stuckIn(s)
	})
	for at, item := range health.Stuck {
		health.Stuck[at].ID = journal.Short(item.ID)
		problem := wire.Problem{Code: wire.Code(item.Kind)}
		if problem.Code == wire.Parked {
			health.Backlog--
		}
		if !slices.Contains(health.Problems, problem) {
			health.Problems = append(health.Problems, problem)
		}
	}
	if r.overBudget(now) {
		health.Problems = append(health.Problems, wire.Problem{Code: wire.OverBudget})
	}
}
