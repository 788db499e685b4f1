package agent

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/distill"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	distillCursor = "distill"
	// spellLength is how long distillation goes on before it reports its progress.
	spellLength = 3 * time.Second
	// scheduledShare is the percentage of the day's tokens at which a scheduled
	// distillation stops, so that there are some left for replies.
	scheduledShare = 80
)

// keepLearning distils on the agent's schedule, until the agent stops.
func (r *runtime) keepLearning() {
	for {
		run, err := r.nextRun(*r.config.Distill, time.Now())
		if err != nil || !run.due && run.next.IsZero() {
			return
		}
		if run.due {
			r.distillAll()
			if r.working.Err() != nil || r.commit(journal.Entry{Change: run.cursor}) != nil {
				return
			}
		} else if sleep(r.working, min(time.Until(run.next), time.Hour)) != nil {
			return
		}
	}
}

func (r *runtime) distillAll() {
	for {
		done, err := r.distill(r.working, r.config.Limits.TokensPerDay/100*scheduledShare)
		if done.Held > 0 {
			r.report.warnOnce(wire.Problem{Code: wire.LessonsHeld})
		}
		if done.Skipped > 0 {
			r.report.warn(wire.Problem{Code: wire.ModelUnusable})
		}
		if (err != nil || done.Stopped != nil) && r.working.Err() == nil {
			r.report.warn(wire.Problem{Code: wire.DistillFailed})
		}
		if err != nil || done.Stopped != nil || done.Left == 0 {
			return
		}
	}
}

func (r *runtime) distillNow(ctx context.Context, _ wire.None) (wire.Distilled, error) {
	if r.config.Model == nil {
		return wire.Distilled{Stopped: &wire.Problem{Code: wire.NoModel}}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.working, cancel)()
	return r.distill(ctx, r.config.Limits.TokensPerDay)
}

// spell is one stretch of distillation.
type spell struct {
	*runtime
	wire.Distilled
	budget int // the day's tokens at which it stops
}

// distill works through the exchanges after the cursor for one spell, and counts the rest.
func (r *runtime) distill(ctx context.Context, budget int) (wire.Distilled, error) {
	unlock, err := r.learning.lock(ctx, "")
	if err != nil {
		return wire.Distilled{}, err
	}
	defer unlock()
	if err := r.finishForgetting(); err != nil {
		return wire.Distilled{}, err
	}
	var saved journal.Bookmark
	// With no cursor yet, this leaves the zero value, which is the start.
	_ = json.Unmarshal([]byte(journal.View(r.journal, func(s *journal.State) string { return s.Cursors[distillCursor] })), &saved)
	s, reached := &spell{runtime: r, budget: budget}, saved
	var until time.Time
	for turn, err := range r.journal.Finished(saved) {
		if err != nil {
			return s.Distilled, err
		}
		exchange, teaches := distill.Of(turn.Turn)
		if s.Left > 0 || s.Exchanges > 0 && time.Now().After(until) {
			if teaches {
				s.Left++
			}
			continue
		}
		if teaches {
			if s.Exchanges == 0 {
				until = time.Now().Add(spellLength)
			}
			if err := s.learnFrom(ctx, exchange); err != nil {
				return s.Distilled, errors.Join(err, r.saveBookmark(saved, reached))
			}
		}
		if s.Stopped != nil {
			s.Left++
		} else {
			reached = turn.Next
		}
	}
	return s.Distilled, r.saveBookmark(saved, reached)
}

// saveBookmark comes after the lessons are stored. A crash between the two repeats
// some exchanges, and the store adds nothing twice from one episode.
func (r *runtime) saveBookmark(saved, reached journal.Bookmark) error {
	if reached == saved {
		return nil
	}
	value, err := json.Marshal(reached)
	if err != nil {
		return err
	}
	return r.commitOnce(journal.Entry{Change: &journal.Moved{Name: distillCursor, Value: string(value)}})
}

func (s *spell) learnFrom(ctx context.Context, exchange distill.Exchange) error {
	forgotten, err := s.knowledge.HasForgotten(exchange.Source)
	if err != nil {
		return err
	}
	var found distill.Findings
	switch {
	case forgotten:
	case s.config.Model.API == "keyword":
		found = distill.Explicit(exchange)
	default:
		if found, err = s.review(ctx, exchange); err != nil || s.Stopped != nil {
			return err
		}
	}
	for _, candidate := range found.Lessons {
		candidate.DailyCap = s.config.Limits.LessonsPerDay
		learned, err := s.knowledge.Learn(candidate)
		if err != nil {
			return err
		}
		switch learned.Outcome {
		case lessons.Added:
			s.Added++
		case lessons.Repeated:
			s.Repeated++
		case lessons.Refused:
			s.Held++
		}
	}
	if found.Revision != nil {
		if err := s.propose(ctx, *found.Revision); err != nil {
			return err
		}
	}
	s.Exchanges++
	return nil
}
