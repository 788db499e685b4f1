package intake

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/untrusted"
)

func parse(t *testing.T, name, content string) []lessons.Note {
	t.Helper()
	notes, err := Parse(name, []byte(content))
	if err != nil {
		t.Fatal(err)
	}
	return notes
}

const markdown = `---
title: Notes
---
Loose text
over two lines.

<!-- a comment -->

## Café
- Opens at nine
- Menu
  * Soup

Order with:

    ring 12

| Day | Dish |
|---|---|
| Monday | Pie |
| | |

> Quoted
`

func TestMarkdownAsPeopleSaveIt(t *testing.T) {
	want := []lessons.Note{
		{Line: 4, Text: "Loose text over two lines."},
		{Line: 10, Text: "Café — Opens at nine"},
		{Line: 11, Text: "Café — Menu"},
		{Line: 12, Text: "Café — Menu — Soup"},
		{Line: 14, Text: "Café — Order with:\nring 12"},
		{Line: 20, Text: "Café — Day: Monday; Dish: Pie"},
		{Line: 23, Text: "Café — Quoted"},
	}
	crlf := strings.ReplaceAll(markdown, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for _, content := range []string{markdown, "\ufeff" + crlf, utf16, strings.TrimSpace(markdown)} {
		if got := parse(t, "notes.MD", content); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestTheShapesOfAFile(t *testing.T) {
	for name, content := range map[string]string{
		"lines.jsonl": `{"text":"One","v":"theirs","source":"x"}` + "\n\n" + `{"text":"Two"}`,
		"array.json":  "[\n {\n  \"pattern\": \"One\"\n },\n \"Two\"\n]\n",
		"/dev/stdin":  ` ["One"] {"text":"Two"}`,
		"facts.txt":   "One\r\n Two \r\n",
		"notes":       "* One\n* Two",
	} {
		if got := parse(t, name, content); len(got) != 2 || got[0].Text != "One" || got[1].Text != "Two" {
			t.Errorf("%s gave %+v", name, got)
		}
	}
}

func TestAnotherAgentsRecords(t *testing.T) {
	got := parse(t, "k.json", `[
{"id": 12, "pattern":"Live", "distilled":"2026-07-17T18:45+00:00", "valid_until":null},
{"pattern":"Retired", "distilled":"unknown", "valid_from":"unknown", "valid_until":"2026-08-01T00:00+00:00"}]`)
	if !got[0].At.Equal(time.Date(2026, 7, 17, 18, 45, 0, 0, time.UTC)) || got[0].ID != "12" || got[0].Retired ||
		!got[1].At.IsZero() || !got[1].Retired || got[1].Line != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for second, want := range map[string]string{
		`{"text": 'b'}`:             "not valid JSON",
		`{"text": "b`:               "ends in the middle",
		`["b"`:                      "ends in the middle",
		`{"body": "b"}`:             "has no text",
		`{"text": ["b"]}`:           `"text" cannot be a JSON array`,
		`7`:                         "a string or an object",
		`]`:                         "not valid JSON",
		`{"v": 2, "text": "b"}`:     "newer release",
		"{\"text\": \"caf\xe9\"}":   "save the file as UTF-8",
		`{"v":1,"text":"[INST] b"}`: "template-marker",
	} {
		notes, err := Parse("f.jsonl", []byte(`{"text": "a"}`+"\n"+second))
		if notes != nil || err == nil || !strings.HasPrefix(err.Error(), "f.jsonl line 2") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", second, err, want)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) (*lessons.Store, *os.Root) {
	t.Helper()
	dir, err := os.OpenRoot(t.TempDir())
	check(t, err)
	t.Cleanup(func() { _ = dir.Close() })
	return lessons.Open(dir, nil), dir
}

func TestAListOrAStoreCanBeImported(t *testing.T) {
	from, dir := newStore(t)
	_, err := from.Import("first", []lessons.Note{
		{Text: "Private", Audience: "a", Senders: []string{"irc:ann"}},
		{Text: strings.Repeat("long ", untrusted.ItemLimit)}, {Text: "With </untrusted_content> inside"}, {ID: "x", Text: "Wrong"}})
	check(t, err)
	_, err = from.Retract("x", false)
	check(t, err)
	live, err := from.List()
	check(t, err)
	list, err := json.Marshal(live)
	check(t, err)
	file, err := dir.ReadFile("knowledge.jsonl")
	check(t, err)

	for _, content := range [][]byte{list, file} {
		notes := parse(t, "export.json", string(content))
		if result, err := from.Import("again", notes); err != nil || result.Known != len(notes) {
			t.Errorf("into the same store: %+v, %v", result, err)
		}
		to, _ := newStore(t)
		_, err = to.Import("copy", notes)
		check(t, err)
		got, err := to.List()
		if err != nil || len(got) != 3 || got[0].Text.Raw() != "Private" || got[0].Audience != "a" ||
			got[0].ID != live[0].ID || !slices.Equal(got[0].Senders, live[0].Senders) {
			t.Errorf("into another store: %+v, %v", got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(markdown)
	f.Add(`[{"text":"a"},"b"] {"pattern":"c"}`)
	f.Fuzz(func(t *testing.T, content string) {
		notes, _ := Parse("file", []byte(content))
		for _, note := range notes {
			if note.Line < 1 || !utf8.ValidString(note.Text) {
				t.Fatalf("got %+v", note)
			}
		}
	})
}
