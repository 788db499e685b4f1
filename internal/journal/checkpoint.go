package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/bulkhead/bulkhead/episodes"
)

const (
	checkpointFile = "checkpoint.json"
	// checkpointVersion changes whenever State does. A checkpoint of another version
	// is ignored, and the log is replayed.
	checkpointVersion = 1
	// minUnsaved is how much log there must be to replay before a checkpoint is due.
	minUnsaved = 512 << 10
)

// checkpoint is the file's first line. The state follows.
type checkpoint struct {
	Version int               `json:"version"`
	After   episodes.Position `json:"after"`
	SHA256  string            `json:"sha256"`
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// loadCheckpoint returns the saved state and where it stands in the log. The log is
// the source of truth, so a checkpoint that is missing, damaged or not of this log
// gives the empty state at the log's start.
func (j *Journal) loadCheckpoint() (*State, episodes.Position) {
	data, _ := j.dir.ReadFile(checkpointFile)
	first, body, _ := bytes.Cut(data, []byte("\n"))
	var saved checkpoint
	state := newState()
	if json.Unmarshal(first, &saved) != nil || saved.Version != checkpointVersion || saved.SHA256 != checksum(body) ||
		json.Unmarshal(body, state) != nil || !j.continuesAfter(saved.After) {
		return newState(), episodes.Position{}
	}
	j.saved = len(body)
	return state, saved.After
}

func (j *Journal) continuesAfter(position episodes.Position) bool {
	for _, err := range j.log.Read(position) {
		return err == nil
	}
	return true
}

// CheckpointDue reports whether enough has been logged to make a checkpoint worth
// its cost.
func (j *Journal) CheckpointDue() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.unsaved >= max(minUnsaved, 2*j.saved)
}

// Checkpoint saves the state so that the next start is fast. The file is not
// synced: one that a crash damages fails its checksum.
func (j *Journal) Checkpoint() error {
	j.quiet.Lock()
	body, err := j.encodeState()
	after := j.log.Head()
	j.mu.Lock()
	changed := j.unsaved > 0
	j.unsaved, j.saved = 0, len(body)
	j.mu.Unlock()
	j.quiet.Unlock()
	if err != nil || !changed {
		return err
	}
	first, err := json.Marshal(checkpoint{Version: checkpointVersion, After: after, SHA256: checksum(body)})
	if err != nil {
		return err
	}
	const partial = checkpointFile + ".new"
	if err := j.dir.WriteFile(partial, bytes.Join([][]byte{first, body}, []byte("\n")), 0o600); err != nil {
		return err
	}
	return j.dir.Rename(partial, checkpointFile)
}

func (j *Journal) encodeState() ([]byte, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return json.Marshal(j.state)
}
