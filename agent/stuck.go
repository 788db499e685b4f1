package agent

import (
	"context"
	"errors"
	"slices"

	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// stuckIn lists what waits for the operator, under the whole ids.
func stuckIn(s *journal.State) []wire.Stuck {
	var stuck []wire.Stuck
	for _, turn := range s.InOrder() {
		if !turn.Parked.IsZero() {
			stuck = append(stuck, wire.Stuck{ID: turn.Event.ID, Kind: string(wire.Parked), Reason: turn.Reason, Trace: turn.Event.Trace, At: turn.Parked})
		}
	}
	for _, held := range journal.Oldest(s.Uncertain) {
		stuck = append(stuck, wire.Stuck{ID: held.Action.Key, Kind: string(wire.Uncertain), Operation: held.Action.Name, Trace: held.Event.Trace, At: held.At})
	}
	return stuck
}

func (r *runtime) resolve(ctx context.Context, resolution wire.Resolution) (wire.None, error) {
	unlock, err := r.verdicts.lock(ctx, "")
	if err != nil {
		return wire.None{}, err
	}
	defer unlock()
	stuck := journal.View(r.journal, stuckIn)
	at := slices.IndexFunc(stuck, func(item wire.Stuck) bool { return journal.Short(item.ID) == resolution.ID })
	if at < 0 {
		return wire.None{}, errors.New("nothing with that id is parked or uncertain; see `supervisor status`")
	}
	defer r.report.changed.raise()
	resolved := &journal.Resolved{ID: stuck[at].ID, Retry: resolution.Retry, UID: resolution.UID}
	return wire.None{}, r.commitOnce(journal.Entry{Trace: stuck[at].Trace, Change: resolved})
}

func (r *runtime) hops(_ context.Context, trace string) ([]wire.Hop, error) {
	hops := journal.View(r.journal, func(s *journal.State) []wire.Hop {
		hops := slices.Clone(s.Hops)
		for _, turn := range s.InOrder() {
			hops = append(hops, turn.Hop())
		}
		return hops
	})
	hops = slices.DeleteFunc(hops, func(hop wire.Hop) bool { return trace != "" && hop.Trace != trace })
	slices.SortStableFunc(hops, func(a, b wire.Hop) int { return a.Began.Compare(b.Began) })
	return hops, nil
}
