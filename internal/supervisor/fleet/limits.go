package fleet

import (
	"cmp"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const mebibyte = 1 << 20

func (l *loader) limits(key Key, t limitsTable) (wire.Limits, Resources) {
	return wire.Limits{
			TokensPerDay:   bounded(l, key.With("tokens_per_day"), t.TokensPerDay, 500_000, 1, 1_000_000_000_000),
			Steps:          bounded(l, key.With("steps"), t.Steps, 8, 1, 100),
			Hops:           bounded(l, key.With("hops"), t.Hops, 8, 1, 64),
			Wait:           cmp.Or(t.Wait.Duration, 15*time.Minute),
			ContextTokens:  bounded(l, key.With("context_tokens"), t.ContextTokens, 8192, 512, 10_000_000),
			SendsPerSecond: bounded(l, key.With("sends_per_second"), t.SendsPerSecond, 0, 0.0001, 100_000),
			ApprovalWait:   cmp.Or(t.ApprovalWait.Duration, 24*time.Hour),
			LessonsPerDay:  bounded(l, key.With("lessons_per_day"), t.LessonsPerDay, 20, 1, 1_000_000),
			DiskBytes:      bounded(l, key.With("disk_mb"), t.DiskMB, 4096, 1, 1<<30) * mebibyte,
			KeepDays:       bounded(l, key.With("keep_days"), t.KeepDays, 0, 0, 36_500),
		}, Resources{
			MemoryBytes:          bounded(l, key.With("memory_mb"), t.MemoryMB, 1024, 32, 1<<20) * mebibyte,
			BusBytes:             bounded(l, key.With("bus_mb"), t.BusMB, 64, 1, 1<<20) * mebibyte,
			BusMessagesPerSecond: bounded(l, key.With("bus_messages_per_second"), t.BusMessagesPerSecond, 200, 1, 1_000_000),
		}
}

func bounded[N int | int64 | float64](l *loader, key Key, written *N, standard, least, most N) N {
	if written == nil {
		return standard
	}
	if inRange := *written >= least && *written <= most; !inRange { // so that NaN is out of range
		l.fail(key, "must be from %v to %v; leave it out for the default", least, most)
	}
	return *written
}
