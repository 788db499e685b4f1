package wire

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/lessons"
)

// The calls about what an agent has learned. Every string in a result is outside text.
const (
	// Lessons lists the live lessons from an offset on, as many as fit one reply.
	Lessons Method[int, Page] = "lessons"
	// Search returns the best lessons for a query, of every audience.
	Search Method[Query, []Lesson] = "search"
	// Why returns the lesson with an id, and then those that it is built on.
	Why Method[string, []Lesson] = "why"
	// HeldLessons lists the candidates that were refused.
	HeldLessons Method[None, []Held] = "held"
	// Import stores lessons from a file.
	Import Method[Notes, lessons.Imported] = "import"
	// Distill works through a few exchanges. Call it until none is left.
	Distill Method[None, Distilled] = "distill"
	// Versions lists the texts that the identity or the rules have had.
	Versions Method[lessons.Document, []DocumentVersion] = "versions"
	// Rollback makes one of those current.
	Rollback Method[Rewind, None] = "rollback"
	// Retract takes one lesson out of use.
	Retract Method[Retraction, Forgot] = "retract"
	// Forget takes back what derives from a sender.
	Forget Method[Forgetting, Forgot] = "forget"
)

// Lesson is a [lessons.Lesson] whose text is not yet wrapped.
type Lesson struct {
	ID        string           `json:"id"`
	Text      string           `json:"text"`
	At        time.Time        `json:"at,omitzero"`
	Audience  string           `json:"audience,omitempty"`
	State     string           `json:"state"`
	RetiredBy string           `json:"retired_by,omitempty"`
	Senders   []string         `json:"senders,omitempty"`
	Sources   []lessons.Source `json:"sources,omitempty"`
}

// Page is a part of a listing.
type Page struct {
	Lessons []Lesson `json:"lessons"`
	More    bool     `json:"more"`
}

// Query asks for the best lessons.
type Query struct {
	Text  string `json:"text"`
	Limit int    `json:"limit"`
}

// Held is a refused candidate.
type Held struct {
	Text   string         `json:"text"`
	Rule   string         `json:"rule"`
	Source lessons.Source `json:"source"`
}

// Notes is a file to import, or a part of one.
type Notes struct {
	File  string         `json:"file"`
	Notes []lessons.Note `json:"notes"`
}

// Distilled counts what one spell of distillation did.
type Distilled struct {
	Exchanges int `json:"exchanges"`
	Left      int `json:"left"`
	Added     int `json:"added"`
	Repeated  int `json:"repeated"`
	Held      int `json:"held"`
	Revisions int `json:"revisions"` // proposed
	Skipped   int `json:"skipped"`   // exchanges to which the model gave no usable reply
	Tokens    int `json:"tokens"`
	// Stopped is why it cannot go on now.
	Stopped *Problem `json:"stopped,omitempty"`
}

// Add counts a later spell in.
func (d *Distilled) Add(spell Distilled) {
	d.Exchanges += spell.Exchanges
	d.Added += spell.Added
	d.Repeated += spell.Repeated
	d.Held += spell.Held
	d.Revisions += spell.Revisions
	d.Skipped += spell.Skipped
	d.Tokens += spell.Tokens
	d.Left, d.Stopped = spell.Left, spell.Stopped
}

// DocumentVersion is one text that the identity or the rules have had.
type DocumentVersion struct {
	Number    int       `json:"number"`
	Text      string    `json:"text"`
	At        time.Time `json:"at,omitzero"`
	Origin    string    `json:"origin"`
	Senders   []string  `json:"senders,omitempty"`
	Current   bool      `json:"current"`
	Retracted bool      `json:"retracted"`
}

// Rewind names the version to go back to. Version 0 is no text.
type Rewind struct {
	Document lessons.Document `json:"document"`
	Number   int              `json:"number"`
}

// Retraction names one lesson.
type Retraction struct {
	ID     string `json:"id"`
	DryRun bool   `json:"dry_run"`
}

// Forgetting names a sender, and the traces that other agents have found to derive from them.
type Forgetting struct {
	Sender string   `json:"sender"`
	Traces []string `json:"traces"`
	Deep   bool     `json:"deep"`
	DryRun bool     `json:"dry_run"`
	UID    int      `json:"uid"`
}

// Forgot is what one agent took back, or would.
type Forgot struct {
	Retracted []Lesson           `json:"retracted"`
	Restored  []Lesson           `json:"restored"`
	Reverted  []lessons.Reverted `json:"reverted"`
	History   int                `json:"history"` // exchanges
	Reminders int                `json:"reminders"`
	Approvals int                `json:"approvals"`
	Turns     int                `json:"turns"` // that were unfinished
	// Replies counts the chat messages that were sent, and Effects lists the changes
	// that were made. Neither can be undone.
	Replies int      `json:"replies"`
	Effects []Effect `json:"effects"`
	// Unfinished is why the knowledge files cannot be changed yet. They are, once that
	// has been put right.
	Unfinished string `json:"unfinished,omitempty"`
	// Traces are those that other agents should forget too.
	Traces []string `json:"traces,omitempty"`
}

// Effect is a change that was made outside, or may have been.
type Effect struct {
	At        time.Time `json:"at"`
	Operation string    `json:"operation"`
	Uncertain bool      `json:"uncertain"`
	Trace     string    `json:"trace"`
}
