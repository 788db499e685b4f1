package chat_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bulkhead/bulkhead/adapters"
)

func startTerminal(t *testing.T, in io.Reader) (*agent, *strings.Builder) {
	out := &strings.Builder{}
	return startAgent(t, settings("terminal", "", false), adapters.Surface{TerminalIn: in, TerminalOut: out}), out
}

func hearAll(t *testing.T, a *agent) []adapters.Event {
	t.Helper()
	heard, err := a.nextError()
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return heard
}

func TestTerminalReadsLinesHoweverTheyWereSaved(t *testing.T) {
	const windows = "héllo\r\n\r\n  \r\nlast"
	for name, input := range map[string]string{
		"plain":  "héllo\n\n  \nlast\n",
		"BOM":    "\ufeff" + windows,
		"UTF-16": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)),
	} {
		t.Run(name, func(t *testing.T) {
			a, _ := startTerminal(t, strings.NewReader(input))
			heard := hearAll(t, a)
			equal(t, texts(heard), "héllo", "last")
			if e := heard[0]; e.Sender != "user" || e.Room != "user" || !e.Direct {
				t.Errorf("got %+v", e)
			}
		})
	}
}

func TestTerminalHearsAShortLineAtOnce(t *testing.T) {
	in, typed := io.Pipe()
	defer typed.Close()
	a, _ := startTerminal(t, in)
	go fmt.Fprintln(typed, "y")
	a.hear("y")
}

func TestTerminalIDsNeverRepeat(t *testing.T) {
	input := strings.Repeat("same\n", 1000)
	a, _ := startTerminal(t, strings.NewReader(input))
	heard := hearAll(t, a)
	a.surface.TerminalIn = strings.NewReader(input)
	a.restart()
	ids := map[string]bool{}
	for _, event := range append(heard, hearAll(t, a)...) {
		ids[event.ID] = true
	}
	if len(ids) != 2000 {
		t.Errorf("got %d ids", len(ids))
	}
}

func TestTerminalRefusesAnOverlongLineAndCarriesOn(t *testing.T) {
	a, out := startTerminal(t, strings.NewReader(strings.Repeat("x", 3<<20)+"\nnext\n"))
	equal(t, texts(hearAll(t, a)), "next")
	if !strings.Contains(out.String(), "at most 1048576 bytes") {
		t.Errorf("printed %q", out)
	}
}

func TestTerminalShowsControlCharacters(t *testing.T) {
	a, out := startTerminal(t, nil)
	a.answer(adapters.Event{Room: "user"}, "one\r\ntwo\n")
	a.answer(adapters.Event{Room: "user"}, "\x1b[2Jthree\r\u202e")
	got := out.String()
	if !strings.HasPrefix(got, "one\ntwo\n\n") || !strings.HasSuffix(got, "\n\n") || !strings.Contains(got, "[2Jthree") || strings.ContainsAny(got, "\x1b\r\u202e") {
		t.Errorf("printed %q", got)
	}
}
