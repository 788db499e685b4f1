package adaptertest

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
)

const (
	// patience is how long anything may take that ought to happen at once.
	patience = 30 * time.Second
	// pause is the delay between two looks at a condition, or two attempts.
	pause = 10 * time.Millisecond
)

type check struct {
	name    string
	applies func(*rig) bool
	run     func(*rig) error
}

var checks = []check{
	{"description", always, (*rig).checkDescription},
	{"settings", always, (*rig).checkSettings},
	{"resume", (*rig).hasEvents, (*rig).checkResume},
	{"own_changes", func(r *rig) bool { return r.hasEvents() && r.hasEffects() }, (*rig).checkOwnChanges},
	{"repeated_keys", (*rig).hasEffects, (*rig).checkKeys},
	{"lost_response", func(r *rig) bool { return r.hasEffects() && r.surface.Endpoint != nil }, (*rig).checkLostResponse},
	{"cancellation", always, (*rig).checkCancellation},
	{"oversized_event", (*rig).hasEvents, (*rig).checkLargeEvent},
	{"oversized_text", (*rig).hasEffects, (*rig).checkLargeText},
	{"secret", func(r *rig) bool { return r.Secret != "" && r.surface.Endpoint != nil }, (*rig).checkSecret},
}

func always(*rig) bool { return true }

// Run runs, as subtests, each check that applies to what the adapter describes. It
// calls setUp for a new fake service each time. The fixture cannot opt out: one
// that lacks a field which the adapter needs is a failure.
func Run(t *testing.T, newAdapter adapters.New, setUp func(*testing.T) Fixture) {
	t.Helper()
	described, err := newRig(t, newAdapter, setUp(t), patience)
	if err != nil {
		t.Fatal(err)
	}
	described.stop()
	for _, c := range checks {
		if !c.applies(described) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			r, err := newRig(t, newAdapter, setUp(t), patience)
			if err == nil {
				err = c.run(r)
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

// rig is one adapter, its fixture, and the line between them.
type rig struct {
	Fixture
	t           *testing.T
	newAdapter  adapters.New
	patience    time.Duration
	line        *line
	surface     adapters.Surface
	adapter     adapters.Adapter
	description adapters.Description
	stop        context.CancelFunc
}

func newRig(t *testing.T, newAdapter adapters.New, f Fixture, patience time.Duration) (*rig, error) {
	r := &rig{Fixture: f, t: t, newAdapter: newAdapter, patience: patience, line: &line{ctx: t.Context(), dial: f.dial}}
	r.surface = f.surface(t, r.line.connect)
	if err := r.start(); err != nil {
		return nil, err
	}
	_, isSource := r.adapter.(adapters.Source)
	_, isReplier := r.adapter.(adapters.Replier)
	reads := slices.ContainsFunc(r.description.Operations, func(op adapters.Operation) bool { return !op.Changes })
	switch {
	case r.hasEvents() && !isSource:
		return nil, errors.New("the adapter describes events, but is no Source")
	case r.isChat() != isReplier:
		return nil, errors.New("an adapter describes a chat if, and only if, it is a Replier")
	case r.isChat() && len(r.description.Chat.Rooms) == 0:
		return nil, errors.New("the fixture's Table must list a room")
	case r.hasEvents() && f.Emit == nil:
		return nil, errors.New("the adapter has events, so the fixture needs Emit")
	case r.hasEffects() && (f.Count == nil || f.Change == nil && !r.isChat()):
		return nil, errors.New("the adapter has effects, so the fixture needs Count and, unless it is a chat, Change")
	case reads && f.Read.Operation == "":
		return nil, errors.New("the adapter has an operation that reads, so the fixture needs Read")
	}
	return r, nil
}

func (r *rig) hasEvents() bool { return r.description.Events }
func (r *rig) isChat() bool    { return r.description.Chat != nil }

func (r *rig) hasEffects() bool {
	return r.isChat() || slices.ContainsFunc(r.description.Operations, func(op adapters.Operation) bool { return op.Changes })
}

// start makes and opens an adapter on the rig's surface.
func (r *rig) start() (err error) {
	if r.adapter, err = r.newAdapter(r.Settings()); err != nil {
		return fmt.Errorf("making the adapter: %w", err)
	}
	r.description = r.adapter.Describe()
	var ctx context.Context
	ctx, r.stop = context.WithCancel(r.t.Context())
	if err := r.adapter.Open(ctx, r.surface); err != nil {
		return fmt.Errorf("opening the adapter: %w", err)
	}
	return nil
}

// restart leaves the adapter nothing but its private folder.
func (r *rig) restart() error {
	r.stop()
	return r.start()
}

// inBackground runs work, and returns a wait for it that gives up in time.
func (r *rig) inBackground(what string, work func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return func() error {
		select {
		case err := <-done:
			return err
		case <-time.After(r.patience):
			return fmt.Errorf("%s %w within %v", what, errHung, r.patience)
		}
	}
}

var errHung = errors.New("did not return")

// eventually reports whether the condition comes to hold.
func (r *rig) eventually(condition func() bool) bool {
	for deadline := time.Now().Add(r.patience); !condition(); time.Sleep(pause) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func newKey() string {
	var key [16]byte
	_, _ = rand.Read(key[:]) // never fails
	return hex.EncodeToString(key[:])
}

func newMarker() string { return "mark" + newKey()[:12] }

var operationName = regexp.MustCompile(`^[a-z0-9_]+$`)

func (r *rig) checkDescription() error {
	named := map[string]bool{}
	for _, op := range r.description.Operations {
		if !operationName.MatchString(op.Name) || named[op.Name] || op.About == "" {
			return fmt.Errorf("operation %q needs an About, and a name of its own in lower-case letters, digits and underscores", op.Name)
		}
		named[op.Name] = true
		for _, param := range op.Params {
			_, err := regexp.Compile(param.Pattern)
			if err != nil || !slices.Contains([]adapters.Type{adapters.Text, adapters.Integer, adapters.Number, adapters.Boolean}, param.Type) {
				return fmt.Errorf("parameter %q of %s has a bad type or pattern", param.Name, op.Name)
			}
		}
	}
	if r.Read.Operation != "" {
		if err := r.persist(r.read); err != nil {
			return fmt.Errorf("the fixture's Read failed: %w", err)
		}
	}
	if r.Change != nil && !r.operation(r.Change("").Operation).Changes {
		return errors.New("the fixture's Change is not described as a change, so it would run without approval")
	}
	if !reflect.DeepEqual(r.adapter.Describe(), r.description) {
		return errors.New("the description changed")
	}
	return nil
}

func (r *rig) operation(name string) adapters.Operation {
	for _, op := range r.description.Operations {
		if op.Name == name {
			return op
		}
	}
	return adapters.Operation{}
}

func (r *rig) read(ctx context.Context) error {
	_, err := r.adapter.Perform(ctx, r.Read)
	return err
}

func (r *rig) checkSettings() error {
	misspelt := r.Fixture
	misspelt.Table = "no_such_key = true\n" + r.Table
	if _, err := r.newAdapter(misspelt.Settings()); err == nil {
		return errors.New("an unknown key in the adapter table was accepted; call Settings.Decode and return its error")
	}
	r.line.set(&fault{down: true, tamper: func([]byte) ([]byte, bool) { return nil, true }})
	if err := r.restart(); err != nil {
		return fmt.Errorf("the adapter must open while its service is down: %w", err)
	}
	return nil
}
