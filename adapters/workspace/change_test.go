package workspace

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/adapters"
)

const inbox = "inbox/notes.md"

// rewrite reads the inbox and returns the call that replaces it.
func (r *rig) rewrite(text string) adapters.Call {
	c := call("write", "path", inbox, "text", text)
	c.Observed = r.do(call("read", "path", inbox)).Observed
	return c
}

func (r *rig) versions(name string) (texts []string) {
	kept, err := fs.Glob(r.surface.Private.FS(), path.Join(versionsFolder, name, "*"))
	check(r.t, err)
	for _, file := range kept {
		text, err := r.surface.Private.ReadFile(file)
		check(r.t, err)
		texts = append(texts, string(text))
	}
	return texts
}

func TestAPersonEditsWhileTheModelWrites(t *testing.T) {
	r := newRig(t, map[string]string{inbox: "one\ntwo\nthree\n"}).start()
	r.refuses(call("write", "path", inbox, "text", "four\n"), "read it before")
	stale := r.rewrite("one\ntwo\nthree\nfour\n")
	r.save(inbox, "one\nTWO\nthree")
	r.refuses(stale, "changed it since")

	r.do(call("append", "path", inbox, "text", "four"))
	r.holds(inbox, "one\nTWO\nthree\nfour\n")
	r.finds("four", inbox+":4")

	result := r.do(r.rewrite("tidied\n"))
	r.holds(inbox, "tidied\n")
	if got := r.versions(inbox); len(got) != 1 || got[0] != "one\nTWO\nthree\nfour\n" || result.Receipt != inbox {
		t.Errorf("kept %q, with the receipt %q", got, result.Receipt)
	}
	again := call("write", "path", inbox, "text", "again\n")
	again.Observed = result.Observed
	check(t, r.Check(again))
	check(t, os.Remove(r.path(inbox)))
	r.refuses(again, "removed it since")
}

func TestAnAppendIsNotAReading(t *testing.T) {
	r := newRig(t, map[string]string{inbox: "one\n"}).start()
	c := call("write", "path", inbox, "text", "")
	c.Observed = r.do(call("append", "path", inbox, "text", "two")).Observed
	r.refuses(c, "read it before")
}

func TestAnEditInTheMiddleOfAChangeSurvives(t *testing.T) {
	for _, operation := range []string{"append", "write"} {
		r := newRig(t, map[string]string{inbox: "one\n"}).start()
		c := r.rewrite("two\n")
		c.Operation = operation
		edit := sync.OnceFunc(func() { r.save(inbox, "edited\n") })
		r.reached = func(at step) {
			if at == recorded {
				edit()
			}
		}
		_, err := r.Perform(t.Context(), c)
		if outcome, _ := adapters.OutcomeOf(err); outcome != adapters.TryAgain {
			t.Fatalf("%s: %v", operation, err)
		}
		r.holds(inbox, "edited\n")
		if operation == "write" {
			r.refuses(c, "changed it since")
		} else {
			r.do(c)
			r.holds(inbox, "edited\ntwo\n")
		}
		r.inboxHas(1)
	}
}

func (r *rig) inboxHas(files int) {
	r.t.Helper()
	if entries, err := os.ReadDir(r.path("inbox")); len(entries) != files {
		r.t.Errorf("the inbox has %v, %v", entries, err)
	}
}

// crash makes a call that stops dead at a step, and then restarts the adapter.
func (r *rig) crash(c adapters.Call, at step) adapters.Call {
	r.reached = func(now step) {
		if now == at {
			panic(at)
		}
	}
	check(r.t, r.keeper.do(r.t.Context(), func() (err error) {
		defer func() {
			if got := recover(); got != at {
				err = fmt.Errorf("step %d was not reached: %v", at, got)
			}
		}()
		_, err = r.change(c)
		return err
	}))
	r.start()
	c.Repeat = true
	return c
}

func TestACrashAtEachStep(t *testing.T) {
	for _, at := range []step{prepared, recorded, applied} {
		for name, tc := range map[string]struct{ operation, before, want string }{
			"create":          {"write", "", "two\n"},
			"first append":    {"append", "", "two\n"},
			"append":          {"append", "one\n", "one\ntwo\n"},
			"append the same": {"append", "two\n", "two\ntwo\n"},
			"replace":         {"write", "one\n", "two\n"},
		} {
			t.Run(fmt.Sprint(name, " at ", at), func(t *testing.T) {
				r := newRig(t, nil).start()
				c := call(tc.operation, "path", inbox, "text", "two\n")
				if tc.before != "" {
					r.save(inbox, tc.before)
					c.Observed = r.rewrite("").Observed
				}
				c = r.crash(c, at)
				for range 2 {
					if result := r.do(c); result.Receipt != inbox {
						t.Errorf("got %+v", result)
					}
					r.holds(inbox, tc.want)
				}
				r.inboxHas(1)
			})
		}
	}
}

func TestWhatHappensBetweenACrashAndTheRepeat(t *testing.T) {
	for name, tc := range map[string]struct {
		operation       string
		at              step
		meanwhile, want string
	}{
		"an edit above the append":    {"append", applied, "zero\none\ntwo\n", "zero\none\ntwo\n"},
		"an edit before the append":   {"append", recorded, "zero\none\n", "zero\none\ntwo\n"},
		"a torn append":               {"append", recorded, "one\ntw", "one\ntwo\n"},
		"an edit after the replacing": {"write", applied, "edited\n", "edited\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, map[string]string{inbox: "one\n"}).start()
			c := r.rewrite("two\n")
			c.Operation = tc.operation
			c = r.crash(c, tc.at)
			r.save(inbox, tc.meanwhile)
			r.do(c)
			r.holds(inbox, tc.want)
		})
	}
}

func TestChangesKeepTheEncodingAndLineEnds(t *testing.T) {
	for _, saved := range []func(string) string{
		func(s string) string { return "\uFEFF" + s },
		func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		func(s string) string { return utf16(t, unicode.LittleEndian, strings.ReplaceAll(s, "\n", "\r\n")) },
		func(s string) string { return utf16(t, unicode.BigEndian, s) },
	} {
		r := newRig(t, map[string]string{inbox: saved("one\ntwo")}).start()
		r.do(call("append", "path", inbox, "text", "três 😀"))
		r.holds(inbox, saved("one\ntwo\ntrês 😀\n"))
		r.do(r.rewrite("né\n"))
		r.holds(inbox, saved("né\n"))
	}
}

func TestWhatMayNotBeChanged(t *testing.T) {
	r := newRig(t, map[string]string{
		"top.md": "x", "inbox2/a.md": "x", "inbox/run.sh": "x", "inbox/final.md": "x", "inbox/latin.md": "caf\xe9", "inbox/a.bin": "\x00",
	})
	check(t, os.Chmod(r.path("inbox/run.sh"), 0o755))
	check(t, os.Chmod(r.path("inbox/final.md"), 0o444))
	check(t, os.Symlink("../top.md", r.path("inbox/link.md")))
	check(t, os.Symlink("..", r.path("inbox/up")))
	r.start()
	for given, why := range map[string]string{
		"top.md": "inside inbox/", "inbox2/a.md": "inside inbox/", "inbox/../top.md": "inside inbox/", "inbox": "inside inbox/",
		"inbox/link.md": "inside inbox/", "inbox/up/new.md": "inside inbox/", "../x.md": "leads out",
		"inbox/.bashrc": "hidden", "inbox/.git/hooks/x": "hidden", "inbox/run.sh": "executable", "inbox/final.md": "read-only",
		"inbox/latin.md": "not UTF-8", "inbox/a.bin": "not text", "inbox/a\nb.md": "printable", "inbox/final.md/x": "not a directory",
		"inbox/" + strings.Repeat("n", 300): "too long",
	} {
		r.refuses(call("append", "path", given, "text", "y"), why)
		r.refuses(call("write", "path", given, "text", "y"), why)
	}
	r.refuses(call("append", "path", inbox, "text", " \n"), "no text")
	r.refuses(call("write", "path", inbox, "text", "a\x00"), "NUL")
	r.holds("top.md", "x")
	r.inboxHas(6)
}

func TestAPrivateFileStaysPrivate(t *testing.T) {
	r := newRig(t, map[string]string{inbox: "one"}).start()
	check(t, os.Chmod(r.path(inbox), 0o600))
	r.do(r.rewrite("two"))
	if info, err := os.Stat(r.path(inbox)); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestNoPathMakesAnythingButAPlainFileInTheInbox(t *testing.T) {
	r := newRig(t, nil)
	check(t, os.Symlink("..", r.path("inbox/up")))
	r.start()
	piece := rapid.SampledFrom([]string{"inbox/", "inbox/", "up/", "../", "./", "/", ".", "a", "b.sh", "é", " ", "\"", `\x2e`, "~"})
	made := 0
	rapid.Check(t, func(rt *rapid.T) {
		given := "inbox/" + strings.Join(rapid.SliceOfN(piece, 1, 6).Draw(rt, "path"), "")
		if rapid.Bool().Draw(rt, "quoted") {
			given = `"` + given + `"`
		}
		if _, err := r.Perform(t.Context(), call("append", "path", given, "text", "#!/bin/sh")); err == nil {
			made++
		}
	})
	check(t, fs.WalkDir(os.DirFS(r.fixture.Pin), ".", func(name string, entry fs.DirEntry, err error) error {
		check(t, err)
		info, err := entry.Info()
		check(t, err)
		if name != "." && (!strings.HasPrefix(name+"/", "inbox/") || strings.Contains(name, "/.") || info.Mode().IsRegular() && info.Mode()&0o111 != 0) {
			t.Errorf("made %q, %v", name, info.Mode())
		}
		return nil
	}))
	if made == 0 {
		t.Error("no path was accepted")
	}
}
