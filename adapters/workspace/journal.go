package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
)

const (
	attemptsFolder = "changes"
	versionsFolder = "versions"
	keepAttempts   = 30 * 24 * time.Hour
)

// attempt is stored just before a change touches its file, so that a repeat can
// find out what happened.
type attempt struct {
	V    int    `json:"v"`
	Name string `json:"name"` // as shown
	Done bool   `json:"done"`
	// Before is the version that the file had; empty if there was none.
	Before string `json:"before,omitempty"`

	// Scratch is the file that a replacement renames. Once it is gone, that has happened.
	Scratch string `json:"scratch,omitempty"`

	// An append in place puts Added at Offset, in a file that had it Copies times.
	Added  []byte `json:"added,omitempty"`
	Offset int    `json:"offset,omitempty"`
	Copies int    `json:"copies,omitempty"`

	Text     string            `json:"text"`
	Observed map[string]string `json:"observed,omitempty"`
}

func (a *attempt) result() adapters.Result {
	return adapters.Result{Text: a.Text, Receipt: a.Name, Observed: a.Observed}
}

// attemptID is the same for every attempt at one effect, and safe as a file's name.
func attemptID(call adapters.Call) string {
	return version(fmt.Appendf(nil, "%q", []string{call.Key, call.Operation, call.Args["path"], call.Args["text"]}))
}

// journal keeps attempts, and the versions that they replaced, in the private folder.
type journal struct{ private *os.Root }

// load returns nil if the effect has not been attempted.
func (j journal) load(id string) (*attempt, error) {
	var a *attempt
	err := loadJSON(j.private, path.Join(attemptsFolder, id), &a)
	return a, err
}

func (j journal) record(id string, a *attempt) error {
	a.V = stateVersion
	return storeJSON(j.private, path.Join(attemptsFolder, id), a)
}

// forget withdraws an attempt that had no effect.
func (j journal) forget(id string) error {
	if err := j.private.Remove(path.Join(attemptsFolder, id)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return syncFolder(j.private, attemptsFolder)
}

// keep stores a file's bytes under its name, where a person can find them.
func (j journal) keep(name string, old note) error {
	saved := old.info.ModTime().UTC().Format("20060102T150405Z")
	return store(j.private, path.Join(versionsFolder, name, saved+"-"+version(old.raw)[:8]), old.raw)
}

// prune removes the attempts that are too old to be repeated. What it cannot remove
// is left for the next time.
func (j journal) prune(now time.Time) {
	infos, _ := folder{j.private}.entries(attemptsFolder)
	for _, info := range infos {
		if now.Sub(info.ModTime()) > keepAttempts {
			_ = j.private.Remove(path.Join(attemptsFolder, info.Name()))
		}
	}
}
