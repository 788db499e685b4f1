package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/bulkhead/bulkhead/episodes"
	"github.com/bulkhead/bulkhead/internal/terminal"
)

type showCommand struct {
	Dir   string   `arg:"" help:"An agent's episodes directory."`
	Kind  []string `placeholder:"KIND" help:"Only records of these kinds."`
	Trace string   `placeholder:"ID" help:"Only records whose trace id starts with this."`
	Since moment   `placeholder:"WHEN" help:"Only records from this time on."`
	Until moment   `placeholder:"WHEN" help:"Only records before this time."`
	Seq   []uint64 `placeholder:"N" help:"Only the records with these numbers."`
	Grep  string   `placeholder:"TEXT" help:"Only records whose text or data has this, in any letter case."`
	Last  uint     `short:"n" placeholder:"N" help:"Only the last N records that match."`
	JSON  bool     `name:"json" help:"Print one JSON object for each record."`
	Raw   bool     `help:"Print outside text exactly as it came."`
}

func (showCommand) Help() string {
	return `A log holds text that strangers wrote. On a terminal its control characters are made
visible; elsewhere it is wrapped as untrusted, unless --raw is given.

WHEN is an age such as 90m, a date in UTC such as 2026-03-01, or an RFC 3339 time.

Examples:

  episodes show data/agents/desk/episodes --last 20
  episodes show data/agents/desk/episodes --kind received --since 2h
  episodes show data/agents/desk/episodes --trace 4f1c --json --raw`
}

// moment is a time on the command line.
type moment struct{ at time.Time }

// Decode reads the flag.
func (m *moment) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("time", &text); err != nil {
		return err
	}
	if age, err := time.ParseDuration(text); err == nil {
		m.at = time.Now().Add(-age)
		return nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if at, err := time.Parse(layout, text); err == nil {
			m.at = at
			return nil
		}
	}
	return errors.New("give an age such as 90m, a date such as 2026-03-01, or a time such as 2026-03-01T09:00:00Z")
}

func (c *showCommand) matches(r episodes.Record) bool {
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(c.Grep)) }
	return (len(c.Kind) == 0 || slices.Contains(c.Kind, r.Kind)) &&
		(len(c.Seq) == 0 || slices.Contains(c.Seq, r.After.Seq)) &&
		strings.HasPrefix(r.Trace, c.Trace) &&
		!r.At.Before(c.Since.at) && (c.Until.at.IsZero() || r.At.Before(c.Until.at)) &&
		(c.Grep == "" || has(r.Text) || has(string(r.Data)))
}

// Run prints the records that come before any damage, and then fails with it.
func (c *showCommand) Run(stdout io.Writer) error {
	dir, err := openLog(c.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	view, err := inspect(dir)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(stdout)
	p := printer{out: out, json: c.JSON, raw: c.Raw, outside: terminal.Outside(stdout, c.Raw)}
	var held []episodes.Record
	var damage error
	for r, err := range view.Read(episodes.Position{}) {
		if damage = err; err != nil || !c.matches(r) {
			continue
		}
		if c.Last == 0 {
			if err := p.print(r); err != nil {
				return err
			}
		} else if held = append(held, r); uint(len(held)) > c.Last {
			held = held[1:]
		}
	}
	for _, r := range held {
		if err := p.print(r); err != nil {
			return err
		}
	}
	return errors.Join(damage, out.Flush())
}

type printer struct {
	out       io.Writer
	json, raw bool
	outside   func(string) string
}

// shown is a record in the JSON output.
type shown struct {
	Seq    uint64          `json:"seq"`
	At     time.Time       `json:"at"`
	Kind   string          `json:"kind"`
	Trace  string          `json:"trace"`
	Hash   string          `json:"hash"`
	Text   string          `json:"text,omitempty"`
	Base64 []byte          `json:"text_base64,omitempty"`
	Data   json.RawMessage `json:"data,omitempty"`
}

func (p printer) print(r episodes.Record) error {
	if p.json {
		return p.printJSON(r)
	}
	text := fmt.Sprintf("#%d %s %s %s", r.After.Seq, r.At.Format(time.RFC3339), p.label(r.Kind), p.label(r.Trace))
	text = strings.TrimSpace(text)
	if body := strings.Trim(string(r.Data)+"\n"+r.Text, "\n"); body != "" {
		// The indent keeps a text from passing for the heading of another record.
		text += strings.ReplaceAll("\n"+strings.TrimSuffix(p.outside(body), "\n"), "\n", "\n    ")
	}
	_, err := fmt.Fprintln(p.out, text)
	return err
}

func (p printer) printJSON(r episodes.Record) error {
	s := shown{Seq: r.After.Seq, At: r.At, Kind: p.label(r.Kind), Trace: p.label(r.Trace), Hash: r.After.Hash, Data: r.Data}
	switch {
	case p.raw && !utf8.ValidString(r.Text):
		s.Base64 = []byte(r.Text)
	case r.Text != "":
		s.Text = p.outside(r.Text)
	}
	if !p.raw && len(r.Data) > 0 {
		var err error
		if s.Data, err = json.Marshal(p.outside(string(r.Data))); err != nil {
			return err
		}
	}
	encoder := json.NewEncoder(p.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(s)
}

var plainLabel = regexp.MustCompile(`^[\w.-]{0,64}$`)

// label returns a kind or a trace id, unless it is shaped to carry text.
func (p printer) label(s string) string {
	if p.raw || plainLabel.MatchString(s) {
		return s
	}
	return "(withheld)"
}
