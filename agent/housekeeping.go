package agent

import (
	"io/fs"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// keepHouse saves checkpoints, tidies the log once a day and watches the disk limit.
// A failure here loses nothing, and the log's own writes report a full disk.
func (r *runtime) keepHouse() {
	// The first tidying waits, so that it slows no start and no crash loop repeats it.
	tidyAt := time.Now().Add(time.Minute)
	var measured uint64
	for {
		due := r.checkpoint.next()
		if r.journal.CheckpointDue() {
			_ = r.journal.Checkpoint()
		}
		if now := time.Now(); now.After(tidyAt) {
			tidyAt = now.Add(24 * time.Hour)
			if err := r.journal.Tidy(r.config.Limits.KeepDays); err != nil {
				r.report.warn(wire.Problem{Code: wire.TidyFailed})
			}
		}
		if head := r.journal.Log().Head().Seq; head != measured || r.report.has(slotDisk) {
			measured = head
			r.checkDisk()
		}
		if await(r.working, due, time.Minute) != nil {
			return
		}
	}
}

func (r *runtime) checkDisk() {
	var size int64
	_ = fs.WalkDir(r.home.FS(), ".", func(_ string, entry fs.DirEntry, err error) error {
		// Files come and go during the walk.
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	if limit := r.config.Limits.DiskBytes; limit > 0 && size >= limit {
		r.report.set(slotDisk, wire.Problem{Code: wire.DiskLimit})
		return
	}
	r.report.clear(slotDisk)
	r.vacancy.raise()
}
