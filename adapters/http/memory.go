package http

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/bulkhead/bulkhead/adapters"
)

const (
	memoryFile    = "poll.json"
	memoryVersion = 1
	maxFormer     = 10_000   // items remembered after they leave the list
	maxEvent      = 16 << 10 // bytes in an event
)

// memory is what a poller has seen. Its slices are replaced, never changed.
type memory struct {
	Version int       `json:"version"`
	Subject string    `json:"subject"` // a digest of what is polled
	Pages   []page    `json:"pages"`   // the list as it last stood; none before the baseline
	Former  []string  `json:"former"`  // keys that left it, and the agent's own; oldest first
	Batch   uint64    `json:"batch"`
	Pending []pending `json:"pending"` // that batch's events, until it is acknowledged
}

type pending struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

func loadMemory(folder *os.Root) (memory, error) {
	var m memory
	data, err := folder.ReadFile(memoryFile)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err != nil {
		return m, fmt.Errorf("reading what has been polled: %w", err)
	}
	err = json.Unmarshal(data, &m)
	switch {
	case m.Version > memoryVersion:
		return m, fmt.Errorf("adapter/%s has version %d, and this release reads up to %d; upgrade Bulkhead", memoryFile, m.Version, memoryVersion)
	case err != nil || m.Version < 1:
		return m, fmt.Errorf("adapter/%s is damaged; restore it, or remove it to start from a new baseline", memoryFile)
	default:
		return m, nil
	}
}

func (m memory) save(folder *os.Root) error {
	data, err := json.Marshal(m)
	if err == nil {
		err = renameio.WriteFile(memoryFile, data, 0o600, renameio.WithRoot(folder))
	}
	if err != nil {
		return fmt.Errorf("saving what has been polled: %w", err)
	}
	dir, err := folder.Open(".")
	if err != nil {
		return fmt.Errorf("syncing what has been polled: %w", err)
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (m memory) batch() adapters.Batch {
	batch := adapters.Batch{Cursor: strconv.FormatUint(m.Batch, 10)}
	for _, event := range m.Pending {
		batch.Events = append(batch.Events, adapters.Event{ID: event.ID, Text: event.Text})
	}
	return batch
}

// after returns the memory once a poll has found a listing, and whether it must be
// saved. New validators alone are not worth a write.
func (m memory) after(found listing) (memory, bool) {
	next := m
	next.Pages = found.pages
	// A page that stood in for a list at the first poll was no baseline.
	if len(m.Pages) == 0 || m.Pages[0].Single && found.pages[0].List {
		next.Batch++
		return next, true
	}
	before, now := keysOf(m.Pages), keysOf(found.pages)
	if slices.Equal(before, now) {
		return next, false
	}
	// A single document is not remembered: a return to an earlier text is a change.
	if !m.Pages[0].Single {
		next.Former = remember(m.Former, without(before, now)...)
	}
	if fresh := m.fresh(before, now, found.items); len(fresh) > 0 {
		next.Batch++
		for _, key := range fresh {
			text := shorten(strings.TrimSpace(found.items[key].text), maxEvent)
			next.Pending = append(next.Pending, pending{ID: fmt.Sprintf("%d-%s", next.Batch, key), Text: text})
		}
	}
	return next, true
}

// fresh returns the keys of the new items, oldest first.
func (m memory) fresh(before, now []string, items map[string]item) []string {
	if m.Pages[len(m.Pages)-1].Next != "" {
		// The list went on past the pages that were read, so what now follows the last
		// known item is old, and has only moved up.
		known := setOf(before)
		for at, key := range slices.Backward(now) {
			if known[key] {
				now = now[:at]
				break
			}
		}
	}
	fresh := without(now, slices.Concat(before, m.Former))
	slices.Reverse(fresh) // most lists put the newest first
	if !slices.ContainsFunc(fresh, func(key string) bool { return items[key].rank == 0 }) {
		slices.SortStableFunc(fresh, func(a, b string) int { return cmp.Compare(items[a].rank, items[b].rank) })
	}
	return fresh
}

// remember returns former with keys as its newest, less any that no longer fit.
func remember(former []string, keys ...string) []string {
	all := append(without(former, keys), keys...)
	return all[max(0, len(all)-maxFormer):]
}

// without returns, once each, the keys that are not among others.
func without(keys, others []string) []string {
	drop := setOf(others)
	var kept []string
	for _, key := range keys {
		if !drop[key] {
			kept, drop[key] = append(kept, key), true
		}
	}
	return kept
}

func setOf(keys []string) map[string]bool {
	set := make(map[string]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}

func keysOf(pages []page) []string {
	var keys []string
	for _, listed := range pages {
		keys = append(keys, listed.Keys...)
	}
	return keys
}

// digest keeps outside text of any length out of the memory's keys.
func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}
