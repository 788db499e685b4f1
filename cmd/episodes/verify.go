package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/bulkhead/bulkhead/episodes"
	"github.com/bulkhead/bulkhead/internal/terminal"
)

// writePause is long enough for a write in progress to finish.
const writePause = 200 * time.Millisecond

type verifyCommand struct {
	Dir  string `arg:"" help:"An agent's episodes directory."`
	Head head   `placeholder:"SEQ:HASH" help:"A head printed earlier, which the log must still hold."`
	JSON bool   `name:"json" help:"Print one JSON object."`
}

func (verifyCommand) Help() string {
	return `Each record holds the hash of the one before, so the chain cannot show a change to
the last record, or a log that was cut short. To notice those, keep the head that is
printed and pass it to --head next time.

Examples:

  episodes verify data/agents/desk/episodes
  episodes verify data/agents/desk/episodes --json`
}

// head names one record.
type head struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}

// Decode reads the flag.
func (h *head) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("head", &text); err != nil {
		return err
	}
	number, hash, _ := strings.Cut(text, ":")
	seq, err := strconv.ParseUint(number, 10, 64)
	if err != nil || len(hash) != 64 {
		return errors.New("give a record's number, a colon and its hash of 64 digits")
	}
	*h = head{Seq: seq, Hash: strings.ToLower(hash)}
	return nil
}

type verdict struct {
	OK        bool     `json:"ok"`
	Records   uint64   `json:"records"` // that were read before any fault
	Removed   uint64   `json:"removed"` // by retention
	Head      head     `json:"head"`
	Fragments []string `json:"fragments"`
	Problem   string   `json:"problem,omitempty"`
}

func (c *verifyCommand) Run(out io.Writer) error {
	dir, err := openLog(c.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	fragments, err := fs.Glob(dir.FS(), "*.fragment")
	if err != nil {
		return err
	}
	v := verdict{OK: true, Fragments: append([]string{}, fragments...)}
	if err := c.check(dir, &v); err != nil {
		v.OK, v.Problem = false, err.Error()
	}
	if c.JSON {
		err = json.NewEncoder(out).Encode(v)
	} else {
		_, err = io.WriteString(out, terminal.Visible(v.String()))
	}
	if err == nil && !v.OK {
		return errFinding
	}
	return err
}

func (c *verifyCommand) check(dir *os.Root, v *verdict) error {
	view, err := inspect(dir)
	if err != nil {
		return err
	}
	for r, err := range view.Read(episodes.Position{}) {
		if err != nil {
			return err
		}
		v.Records++
		v.Removed, v.Head = r.After.Seq-v.Records, head{Seq: r.After.Seq, Hash: r.After.Hash}
	}
	if held, err := view.Holds(c.Head.Seq, c.Head.Hash); err != nil {
		return err
	} else if !held {
		return fmt.Errorf("the log does not hold record %d with that hash: it was cut, rewritten or removed by retention", c.Head.Seq)
	}
	if view.Torn() == 0 {
		return nil
	}
	time.Sleep(writePause)
	later, err := episodes.Inspect(dir)
	if err != nil || later.Torn() == 0 || later.Head() != view.Head() {
		return err
	}
	return fmt.Errorf("the log ends in %d bytes of an unfinished write; the agent sets them aside when it next starts", later.Torn())
}

func (v verdict) String() string {
	var text strings.Builder
	switch {
	case !v.OK:
		fmt.Fprintf(&text, "failed: %s\nrecords read: %d\n", v.Problem, v.Records)
	case v.Records == 0:
		text.WriteString("ok: the log is empty\n")
	default:
		fmt.Fprintf(&text, "ok: the chain is whole\nrecords: %d\nhead: %d:%s\n", v.Records, v.Head.Seq, v.Head.Hash)
	}
	if v.Removed > 0 {
		fmt.Fprintf(&text, "removed by retention: records 1 to %d\n", v.Removed)
	}
	for _, name := range v.Fragments {
		fmt.Fprintf(&text, "set aside after a crash: %s\n", name)
	}
	return text.String()
}
