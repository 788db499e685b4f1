package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/episodes"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/schedule"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/untrusted"
)

// runtime is one started agent.
type runtime struct {
	config      wire.Config
	outside     outside
	secrets     secrets
	adapter     adapters.Adapter
	description adapters.Description
	tools       toolbox
	forbidden   *untrusted.Forbidden
	zone        *time.Location
	started     time.Time

	home      *os.Root
	journal   *journal.Journal // nil if the log is damaged; the agent then does nothing
	knowledge *lessons.Store
	model     model.Model // nil for a relay
	bus       messenger

	// working ends when the agent is told to stop. acting ends a little later, so
	// that an effect in flight can be settled.
	working, acting       context.Context
	stopWork, stopActions context.CancelFunc
	goroutines            sync.WaitGroup
	stopOnce              sync.Once

	riders     riders
	lanes      lanes
	rooms      locks // held while a reply's parts are sent
	learning   locks // held while lessons are distilled
	unlearning locks // and while a forgetting is carried into their files
	breaker    breaker
	report     report
	verdicts   locks // held while approvals, reminders or stuck items are counted and changed

	skippedInARow int // by distillation; guarded by learning

	answers    waiters // by question
	vacancy    signal  // a turn has ended, or the disk has room again
	agenda     signal  // a reminder or an approval has been added
	checkpoint signal
	wanted     signal // a turn is about to call the model
}

func newRuntime(config wire.Config, adapter adapters.Adapter, outside outside) (r *runtime, err error) {
	r = &runtime{config: config, outside: outside, adapter: adapter, description: adapter.Describe(), started: time.Now()}
	r.working, r.stopWork = context.WithCancel(context.Background())
	r.acting, r.stopActions = context.WithCancel(context.Background())
	r.breaker.slots = make(chan struct{}, maxModelCalls)
	if r.tools, err = newToolbox(config, r.description); err != nil {
		return nil, err
	}
	if r.forbidden, err = untrusted.NewForbidden(config.Forbidden); err != nil {
		return nil, err
	}
	if r.zone, err = schedule.Zone(config.Zone); err != nil {
		return nil, err
	}
	if r.secrets, err = readSecrets(config); err != nil {
		return nil, err
	}
	r.home, err = outside.home()
	return r, err
}

func (r *runtime) start(ctx context.Context) error {
	r.knowledge = lessons.Open(r.home, r.forbidden)
	if err := r.openLog(); err != nil || r.journal == nil {
		return err
	}
	_ = r.finishForgetting() // a refused file shows in the agent's health
	if r.config.Offline {
		return nil
	}
	if err := r.connect(ctx); err != nil {
		r.stopWork()
		r.stopActions()
		return errors.Join(err, r.journal.Close())
	}
	r.resumeTurns()
	if r.description.Events {
		r.goroutines.Go(r.readAdapter)
	}
	for _, read := range r.config.Reads {
		r.goroutines.Go(func() { r.readBus(read) })
	}
	r.goroutines.Go(r.keepTime)
	r.goroutines.Go(r.keepHouse)
	if r.config.Distill != nil && r.model != nil {
		r.goroutines.Go(r.keepLearning)
	}
	return nil
}

func (r *runtime) openLog() (err error) {
	r.journal, err = journal.Open(r.home)
	if errors.Is(err, episodes.ErrDamaged) {
		r.report.set(slotLog, wire.Problem{Code: wire.LogDamaged})
		return nil
	}
	if err != nil {
		return fmt.Errorf("open the episode log: %w", err)
	}
	log := r.journal.Log()
	if fragment := log.Fragment(); fragment != "" {
		r.report.warn(wire.Problem{Code: wire.FragmentKept, File: "episodes/" + fragment})
	}
	if anchor := r.config.Anchor; anchor.Seq > 0 {
		if held, err := log.Holds(anchor.Seq, anchor.Hash); err != nil || !held {
			r.report.set(slotAnchor, wire.Problem{Code: wire.LogRewritten})
		}
	}
	return nil
}

func (r *runtime) connect(ctx context.Context) (err error) {
	if r.config.Model != nil {
		if r.model, err = r.outside.model(*r.config.Model, r.secrets.model); err != nil {
			return fmt.Errorf("set up the model: %w", err)
		}
	}
	if err := r.outside.openAdapter(r.acting, r.config, r.adapter, r.secrets.pin); err != nil {
		return fmt.Errorf("open the adapter: %w", err)
	}
	r.bus, err = r.outside.bus(ctx, r.config.Name)
	return err
}

func (r *runtime) stop(context.Context, wire.None) (wire.Health, error) {
	r.stopOnce.Do(func() {
		r.stopWork()
		grace := time.AfterFunc(wire.StopGrace, r.stopActions)
		defer grace.Stop()
		idle := make(chan struct{})
		go func() { r.lanes.close(); r.goroutines.Wait(); close(idle) }()
		select {
		case <-idle:
		case <-r.acting.Done():
		}
		r.stopActions()
		r.closeLog()
	})
	return r.health(), nil
}

// closeLog reports nothing: without these writes the next start is only slower.
func (r *runtime) closeLog() {
	if r.journal == nil {
		return
	}
	if r.bus != nil {
		r.bus.Close()
		if journal.View(r.journal, func(s *journal.State) bool { return len(s.Turns) > 0 }) {
			_, _ = r.journal.Commit(journal.Entry{Change: &journal.Stopped{}})
		}
	}
	_ = r.journal.Checkpoint()
	r.journal.Close()
}
