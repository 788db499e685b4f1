package workspace

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// listener follows a workspace's news as the runtime does.
type listener struct {
	*rig
	cursor string
}

func listen(t *testing.T, files map[string]string) *listener {
	t.Parallel()
	l := &listener{rig: newRig(t, files)}
	l.fixture.Table = "news = true"
	batch, err := l.start().Next(t.Context(), "")
	if err != nil || len(batch.Events) > 0 || batch.Cursor == "" {
		t.Fatalf("the baseline is %+v, %v", batch, err)
	}
	l.cursor = batch.Cursor
	return l
}

// hears checks that exactly these events come next.
func (l *listener) hears(want ...string) {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	var got []string
	for len(got) < len(want) {
		batch, err := l.Next(ctx, l.cursor)
		check(l.t, err)
		for _, event := range batch.Events {
			got = append(got, event.Text)
		}
		l.cursor = batch.Cursor
	}
	if !slices.Equal(got, want) {
		l.t.Fatalf("heard %q, want %q", got, want)
	}
}

func TestNewsQuotesWhatIsNew(t *testing.T) {
	l := listen(t, map[string]string{"a.md": "# One\nold\n# Two\nold\n"})
	l.stop()
	l.save("a.md", "# One\nold\n# Two\nnew\n")
	l.start()
	l.hears("Changed: a.md\n\na.md:3\n# Two\nnew")
	check(t, os.Rename(l.path("a.md"), l.path("b.md")))
	l.hears("Moved: a.md to b.md")
	check(t, os.Remove(l.path("b.md")))
	l.hears("Removed: b.md")
}

func TestWhatIsNotNews(t *testing.T) {
	l := listen(t, map[string]string{"a.md": "same", inbox: "one\n"})
	l.do(call("append", "path", inbox, "text", "two"))
	l.do(l.rewrite("three\n"))
	l.crash(call("write", "path", "inbox/new.md", "text", "four"), applied)
	l.stop()
	l.save("a.md", "same")
	l.save(".a.md.swp", "hidden")
	l.save("a.png", "\x00")
	l.save("z.md", "news")
	check(t, l.surface.Private.Remove(indexFile))
	l.start()
	l.hears("New file: z.md\n\nz.md:1\nnews")
}

func TestItsOwnChangeDoesNotHideAPersons(t *testing.T) {
	l := listen(t, map[string]string{inbox: "one\n"})
	l.save(inbox, "edited\n")
	l.do(call("append", "path", inbox, "text", "two"))
	l.hears("Changed: inbox/notes.md\n\ninbox/notes.md:1\nedited")
}

func TestABurstIsOneEvent(t *testing.T) {
	l := listen(t, nil)
	l.stop()
	var names []string
	for i := range 50 {
		names = append(names, fmt.Sprintf("New file: %02d.md", i))
		l.save(fmt.Sprintf("%02d.md", i), "text")
	}
	l.start()
	l.hears("50 files changed together. The first 20:\n" + strings.Join(names[:maxBurst], "\n"))
}

func TestNewsWaitsUntilItCanBeStored(t *testing.T) {
	l := listen(t, nil)
	obstacle := newsFile + ".partial"
	check(t, l.surface.Private.MkdirAll(obstacle+"/full", 0o700))
	l.save("a.md", "news")
	if batch, err := l.Next(t.Context(), l.cursor); err == nil {
		t.Fatalf("got %+v", batch)
	}
	check(t, l.surface.Private.RemoveAll(obstacle))
	check(t, l.keeper.do(t.Context(), func() error { l.keeper.report(); return nil }))
	l.hears("New file: a.md\n\na.md:1\nnews")
}

func TestUnusableNewsIsRefusedAndKept(t *testing.T) {
	for text, why := range map[string]string{`{"v":2,"last":"x"}`: "newer release", `{"v":1,`: "damaged"} {
		r := newRig(t, nil)
		r.fixture.Table = "news = true"
		check(t, r.surface.Private.WriteFile(newsFile, []byte(text), 0o600))
		a, err := New(r.fixture.Settings())
		check(t, err)
		err = a.Open(t.Context(), r.surface)
		if kept, _ := r.surface.Private.ReadFile(newsFile); err == nil || !strings.Contains(err.Error(), why) || string(kept) != text {
			t.Errorf("got %v, and the file holds %s", err, kept)
		}
	}
}
