package agent

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/pinned"
)

const (
	maxWarnings  = 32
	maxStrangers = 10
)

// slot is a part of the agent that has at most one problem at a time.
type slot string

const (
	slotLog    slot = "log"
	slotAnchor slot = "anchor"
	slotDisk   slot = "disk"
	slotModel  slot = "model"
	slotEvents slot = "events"
	slotSend   slot = "send"
	slotBus    slot = "bus"
)

// report holds what this process has to tell the supervisor beyond what the log says.
type report struct {
	changed signal

	mu         sync.Mutex
	problems   map[slot]wire.Problem
	warnings   []wire.Warning
	strangers  []string
	withheld   map[string]int // by conversation
	inputEnded bool
	revision   uint64
	revised    string // what the revision stands for
}

// problemOf describes an error without its text, which may come from outside.
func problemOf(code wire.Code, err error) wire.Problem {
	problem := wire.Problem{Code: code}
	if failed, is := errors.AsType[*pinned.Error](err); is {
		problem.Fault, problem.Status = string(failed.Fault), failed.Status
	}
	return problem
}

func (r *report) set(part slot, problem wire.Problem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.problems == nil {
		r.problems = map[slot]wire.Problem{}
	}
	r.problems[part] = problem
	r.changed.raise()
}

func (r *report) clear(part slot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, had := r.problems[part]; had {
		delete(r.problems, part)
		r.changed.raise()
	}
}

func (r *report) has(part slot) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, has := r.problems[part]
	return has
}

func (r *report) warn(problem wire.Problem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addWarning(problem)
}

// warnOnce does not repeat a recent warning.
func (r *report) warnOnce(problem wire.Problem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(r.warnings, func(warning wire.Warning) bool { return warning.Problem == problem }) {
		r.addWarning(problem)
	}
}

func (r *report) addWarning(problem wire.Problem) {
	warning := wire.Warning{Seq: 1, Problem: problem}
	if len(r.warnings) > 0 {
		warning.Seq += r.warnings[len(r.warnings)-1].Seq
	}
	r.warnings = append(r.warnings[max(0, len(r.warnings)+1-maxWarnings):], warning)
	r.changed.raise()
}

func (r *report) noteStrangers(ids []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		if !slices.Contains(r.strangers, id) {
			r.strangers = append(r.strangers[max(0, len(r.strangers)+1-maxStrangers):], id)
			r.changed.raise()
		}
	}
}

// noteWithheld records how much of a conversation's history the model is not shown.
func (r *report) noteWithheld(conversation string, count int, trace string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if count > r.withheld[conversation] {
		r.addWarning(wire.Problem{Code: wire.HistoryWithheld, Trace: trace})
	}
	if delete(r.withheld, conversation); count > 0 {
		if r.withheld == nil {
			r.withheld = map[string]int{}
		}
		r.withheld[conversation] = count
	}
}

func (r *report) endInput() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inputEnded = true
	r.changed.raise()
}

// activityChanged matters only once the input has ended, when the supervisor waits
// for the agent to finish.
func (r *report) activityChanged() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inputEnded {
		r.changed.raise()
	}
}

// health returns the fields that the report holds. Finished says only that the
// input has ended.
func (r *report) health() wire.Health {
	r.mu.Lock()
	defer r.mu.Unlock()
	health := wire.Health{Warnings: slices.Clone(r.warnings), Strangers: slices.Clone(r.strangers), Finished: r.inputEnded}
	for _, part := range slices.Sorted(maps.Keys(r.problems)) {
		if !slices.Contains(health.Problems, r.problems[part]) {
			health.Problems = append(health.Problems, r.problems[part])
		}
	}
	for _, count := range r.withheld {
		health.Withheld += count
	}
	return health
}

// revisionOf numbers the distinct values that it is given in a row.
func (r *report) revisionOf(value string) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value != r.revised {
		r.revised = value
		r.revision++
	}
	return r.revision
}
