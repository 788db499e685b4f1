package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"github.com/rs/zerolog"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	headsVersion = 1
	// headsDelay gathers the reports of many agents into one write.
	headsDelay = time.Second
)

// heads keeps the latest record that each agent reported, where no agent can reach.
type heads struct {
	data   string
	log    zerolog.Logger
	saving sync.Mutex

	mu     sync.Mutex
	latest map[string]wire.Head
	due    *time.Timer // set while a change is not on disk
	closed bool
}

type headsFile struct {
	Version int                  `json:"version"`
	Heads   map[string]wire.Head `json:"heads"`
}

func loadHeads(data string, log zerolog.Logger) (*heads, error) {
	h := &heads{data: data, log: log, latest: map[string]wire.Head{}}
	text, err := os.ReadFile(h.path())
	if errors.Is(err, fs.ErrNotExist) {
		return h, nil
	}
	if err != nil {
		return nil, err
	}
	var file headsFile
	err = json.Unmarshal(text, &file)
	if file.Version > headsVersion {
		return nil, fmt.Errorf("%s has version %d, from a later release; upgrade the supervisor", h.path(), file.Version)
	}
	if err != nil || file.Version != headsVersion {
		return nil, fmt.Errorf("%s is damaged; restore it, or delete it to accept every episode log as it now is", h.path())
	}
	maps.Copy(h.latest, file.Heads)
	return h, nil
}

func (h *heads) path() string { return filepath.Join(h.data, "heads") }

func (h *heads) get(agent string) wire.Head {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.latest[agent]
}

// note moves an agent's head, only ever forwards, and not along a log that has lost
// the old one: the next start would then find nothing wrong.
func (h *heads) note(agent string, health wire.Health) {
	if slices.ContainsFunc(health.Problems, func(p wire.Problem) bool { return p.Code == wire.LogRewritten }) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if health.Head.Seq <= h.latest[agent].Seq || h.closed {
		return
	}
	h.latest[agent] = health.Head
	if h.due == nil {
		h.due = time.AfterFunc(headsDelay, h.flush)
	}
}

// forget accepts the agent's log as it next finds it.
func (h *heads) forget(agent string) error {
	h.mu.Lock()
	delete(h.latest, agent)
	h.mu.Unlock()
	h.saving.Lock()
	defer h.saving.Unlock()
	return h.save()
}

func (h *heads) flush() {
	h.saving.Lock()
	defer h.saving.Unlock()
	h.mu.Lock()
	due := h.due
	h.due = nil
	h.mu.Unlock()
	if due == nil {
		return
	}
	due.Stop()
	if err := h.save(); err != nil {
		h.log.Error().Err(err).Str("remedy", "check the free disk space").Msg("the logs' latest hashes could not be kept")
	}
}

func (h *heads) close() {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	h.flush()
}

// save needs h.saving.
func (h *heads) save() error {
	h.mu.Lock()
	latest := maps.Clone(h.latest)
	h.mu.Unlock()
	file, err := renameio.NewPendingFile(h.path(), renameio.WithTempDir(h.data), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // leaves at worst a temporary file
	if err := errors.Join(json.NewEncoder(file).Encode(headsFile{headsVersion, latest}), handBack(file.File, h.data)); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
