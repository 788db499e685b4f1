package http

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/pinned"
)

const (
	defaultEvery = 5 * time.Minute
	minEvery     = 100 * time.Millisecond
	defaultPages = 10
	maxPages     = 100
)

type pollSettings struct {
	Call   string   `toml:"call"`
	Every  string   `toml:"every"`
	ID     string   `toml:"id"`
	Items  string   `toml:"items"`
	Fields []string `toml:"fields"`
	Pages  *int     `toml:"pages"`
	Next   string   `toml:"next"`
}

// poller turns what is new at one address into events. Its cursor is the number of
// the last batch, which stays on disk until that number comes back.
type poller struct {
	service *service
	path    string
	query   url.Values
	view    view
	every   time.Duration
	pages   int

	due    time.Time
	failed bool // the last poll did

	// changing is read-locked from the start of each change to the polled collection
	// until its item is marked, and write-locked to judge what a poll has found.
	changing sync.RWMutex
	marking  sync.Mutex // among changes
	folder   *os.Root
	memory   memory
}

func newPoller(here place, given pollSettings, s *service) *poller {
	p := &poller{service: s, view: newView(here, given.Items, given.Fields), every: defaultEvery, pages: defaultPages}
	p.view.id, p.view.next = given.ID, given.Next
	checkDotted(here.at("id"), given.ID)
	checkDotted(here.at("next"), given.Next)
	call, err := parseTarget(cmp.Or(given.Call, http.MethodGet))
	switch names, _ := call.slots(); {
	case err != nil:
		here.at("call").fault("%v", err)
	case call.method != http.MethodGet:
		here.at("call").fault("a poll runs without approval, so its call must be a GET")
	case len(names) > 0:
		here.at("call").fault("a poll has no parameters; replace {%s} with its value", names[0])
	case s.authKey != "" && call.query.Has(s.authKey):
		here.at("call").fault("auth already sets %s; remove it from call", s.authKey)
	}
	p.path, p.query = call.path, call.query
	if given.Every != "" {
		if p.every, err = time.ParseDuration(given.Every); err != nil || p.every < minEvery {
			here.at("every").fault(`every must be a pause of at least %v, with its unit, such as "30s", "5m" or "24h"`, minEvery)
		}
	}
	if given.Pages != nil {
		if p.pages = *given.Pages; p.pages < 1 || p.pages > maxPages {
			here.at("pages").fault("pages must be between 1 and %d", maxPages)
		}
	}
	return p
}

func (p *poller) open(folder *os.Root) (err error) {
	p.folder = folder
	if p.memory, err = loadMemory(folder); err != nil {
		return err
	}
	subject := digest(p.service.address(p.path), p.query.Encode(), p.view.items, p.view.id)
	if p.memory.Subject != subject {
		p.memory = memory{Version: memoryVersion, Subject: subject, Batch: p.memory.Batch, Pending: p.memory.Pending}
	}
	return nil
}

func (p *poller) next(ctx context.Context, cursor string) (adapters.Batch, error) {
	stored, err := strconv.ParseUint(cmp.Or(cursor, "0"), 10, 64)
	if err != nil {
		stored = 0 // another adapter's cursor, from before the agent's `run` changed
	}
	for {
		known := p.acknowledge(stored)
		if known.Batch > stored {
			return known.batch(), nil
		}
		select {
		case <-ctx.Done():
			return adapters.Batch{}, ctx.Err()
		case <-time.After(time.Until(p.due)):
		}
		recovering := p.failed
		if err := p.poll(ctx, known); err != nil {
			return adapters.Batch{}, err
		}
		// An empty batch tells the runtime that the source is well again.
		if recovering && p.acknowledge(stored).Batch == stored {
			return adapters.Batch{Cursor: cursor}, nil
		}
	}
}

// acknowledge drops the events that the runtime has stored, and returns the memory.
// A cursor ahead of the memory means that the file was removed or restored.
func (p *poller) acknowledge(stored uint64) memory {
	p.changing.Lock()
	defer p.changing.Unlock()
	if stored < p.memory.Batch {
		return p.memory
	}
	hadEvents := len(p.memory.Pending) > 0
	p.memory.Batch, p.memory.Pending = stored, nil
	if hadEvents {
		// The runtime starts without a cursor at a new pin, and would take them again.
		_ = p.memory.save(p.folder) // if this fails, the next save drops them
	}
	return p.memory
}

// poll reads the source once. The runtime times the attempt after a passing failure.
func (p *poller) poll(ctx context.Context, known memory) error {
	found, err := p.walk(ctx, known.Pages)
	if err == nil {
		err = p.record(found)
	}
	if outcome, _ := adapters.OutcomeOf(err); ctx.Err() == nil && (err == nil || outcome == adapters.Rejected) {
		p.due = time.Now().Add(p.every)
	}
	p.failed = err != nil && ctx.Err() == nil
	return err
}

func (p *poller) record(found listing) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	after, changed := p.memory.after(found)
	if changed {
		if err := after.save(p.folder); err != nil {
			return adapters.Retry(err, 0)
		}
	}
	p.memory = after
	return nil
}

// watches reports whether a change answers with an item of the polled collection:
// it ends in the same name, and its path holds all of the poll's. So for a poll of
// /issues, a comment's id is never taken for an issue's.
func (p *poller) watches(change target, filled string) bool {
	rest := segments(filled)
	for _, want := range segments(p.path) {
		at := slices.Index(rest, want)
		if at < 0 {
			return false
		}
		rest = rest[at+1:]
	}
	return collection(change.path) == collection(p.path)
}

// segments splits a path, less any ending such as ".json".
func segments(escaped string) []string {
	if ending := path.Ext(escaped); ending == ".json" || ending == ".xml" {
		escaped = strings.TrimSuffix(escaped, ending)
	}
	return strings.FieldsFunc(escaped, func(r rune) bool { return r == '/' })
}

// collection returns the last segment of a path that holds no parameter.
func collection(template string) string {
	for _, segment := range slices.Backward(segments(template)) {
		if !strings.Contains(segment, "{") {
			return segment
		}
	}
	return ""
}

// markOwn remembers the item with which a service answered a change, be it bare or
// inside one wrapper such as {"issue": {...}}.
func (p *poller) markOwn(response *pinned.Response) error {
	root := gjson.ParseBytes(response.Body)
	id := first(root, p.view.idField())
	if members := root.Map(); id == "" && len(members) == 1 {
		for _, wrapped := range members {
			id = first(wrapped, p.view.idField())
		}
	}
	if id == "" {
		return nil
	}
	p.marking.Lock()
	defer p.marking.Unlock()
	p.memory.Former = remember(p.memory.Former, digest(id))
	if err := p.memory.save(p.folder); err != nil {
		return fmt.Errorf("marking the item as the agent's own: %w", err)
	}
	return nil
}
