package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

const handbook = `---
title: Handbook
---
# Handbook

## Holidays

Ask your lead first.

Everyone gets 28 days of leave.
Unused days lapse in March.

Expenses
--------
Trains are refunded.

~~~sh
# not a heading
submit receipts
~~~

## Café ##

## 経費
交通費は月末に精算します。
`

func TestSearchCitesTheMatchingLine(t *testing.T) {
	r := newRig(t, map[string]string{"hr/handbook.md": handbook, "parking.yaml": "# comment\nlevel: two\n"}).start()
	for query, want := range map[string]string{
		"when do unused days lapse?": "hr/handbook.md:11 (Holidays)\nAsk your lead first.\nEveryone gets 28 days of leave.\nUnused days lapse in March.",
		"holidays":                   "hr/handbook.md:6 (Holidays)\nAsk your lead first.",
		"refund":                     "hr/handbook.md:15 (Expenses)\nTrains are refunded.",
		"receipt":                    "hr/handbook.md:19 (Expenses)\n",
		"CAFE":                       "hr/handbook.md:22 (Café)\n## Café ##",
		"交通費の精算":                     "hr/handbook.md:25 (経費)\n",
		"parking level":              "parking.yaml:2 (parking.yaml)\n",
		"zebra":                      "Nothing found.",
		"":                           "Nothing found.",
	} {
		if got := r.search(query); !strings.HasPrefix(got, want) {
			t.Errorf("%q gives\n%s\nwant\n%s", query, got, want)
		}
	}
}

func utf16(t testing.TB, order unicode.Endianness, text string) string {
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	check(t, err)
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	see := func(text string) string {
		r := newRig(t, map[string]string{"a.md": text}).start()
		return r.search("handbook café leave 精算") + r.do(call("read", "path", "a.md")).Text
	}
	want, crlf := see(handbook), strings.ReplaceAll(handbook, "\n", "\r\n")
	for name, text := range map[string]string{
		"BOM": "\uFEFF" + handbook, "CRLF": crlf, "CR": strings.ReplaceAll(handbook, "\n", "\r"),
		"UTF-16LE": utf16(t, unicode.LittleEndian, crlf), "UTF-16BE": utf16(t, unicode.BigEndian, handbook),
	} {
		if got := see(text); got != want {
			t.Errorf("%s gives\n%s\nwant\n%s", name, got, want)
		}
	}
	if got := see("leave the caf\xe9"); strings.Count(got, "should be saved as UTF-8") != 2 {
		t.Errorf("Latin-1 is misread in silence: %s", got)
	}
}

func TestOddNamesCanBeGivenBack(t *testing.T) {
	for _, name := range []string{"a b:1 (c).md", "-rf", "two\n\nlines.md", `"quoted".md`, " pad ", "日本語/メモ.md", "a\\b", "100%"} {
		r := newRig(t, map[string]string{name: "# T\nzebra\n"}).start()
		given, ok := strings.CutSuffix(r.search("zebra"), ":2 (T)\nzebra")
		if !ok || strings.Contains(given, "\n") || !strings.HasSuffix(r.do(call("read", "path", given)).Text, "\nzebra\n") {
			t.Errorf("%q is cited as %q", name, given)
		}
	}
	r := newRig(t, map[string]string{"cafe\u0301.md": "zebra"}).start()
	r.do(call("read", "path", "caf\u00e9.md"))
}

func TestWhatIsLeftAlone(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "outside.md")
	check(t, os.WriteFile(outside, []byte("zebra"), 0o644))
	r := newRig(t, map[string]string{
		".env": "zebra", ".git/config": "zebra", "old.md~": "zebra", "image.png": "zebra\x00", "paper.pdf": "%PDF-1.7 zebra", "real.md": "plain",
	})
	up, err := filepath.Rel(r.fixture.Pin, outside)
	check(t, err)
	for link, target := range map[string]string{"abs.md": outside, "up.md": up, "out": filepath.Dir(up), "env.md": ".env", "loop": "loop", "alias.md": "real.md"} {
		check(t, os.Symlink(target, r.path(link)))
	}
	check(t, syscall.Mkfifo(r.path("pipe.md"), 0o644))
	if got := r.start().search("zebra"); got != "Nothing found." {
		t.Errorf("search gives %q", got)
	}
	for given, why := range map[string]string{
		".env": "hidden", ".git/config": "hidden", "env.md": "hidden", "old.md~": "hidden", "image.png": "not text", "paper.pdf": "not text",
		"abs.md": "leads out", "up.md": "leads out", "out/outside.md": "leads out", up: "leads out", outside: "leads out",
		"pipe.md": "not an ordinary file", "inbox": "not an ordinary file", "loop": "links", "gone.md": "no such file", "a\x00b": "invalid",
	} {
		r.refuses(call("read", "path", given), why)
	}
	r.refuses(call("list", "path", "pipe.md"), "not a folder")
	if got := r.do(call("list")).Text; !strings.HasPrefix(got, "./ (entries: 4)\nimage.png (6 bytes, ") || !strings.Contains(got, "\ninbox/\n") {
		t.Errorf("list gives %q", got)
	}
	if got := r.do(call("read", "path", "alias.md")).Text; got != "real.md:1 (the whole file)\nplain" {
		t.Errorf("a link within the folder gives %q", got)
	}
}

func TestLimitsAreReported(t *testing.T) {
	files := map[string]string{"huge.md": strings.Repeat("zebra\n", maxFile/6+1), "long.md": strings.Repeat(strings.Repeat("x", 1023)+"\n", 40)}
	for i := range maxListed + 1 {
		files[fmt.Sprint("many/", i)] = ""
	}
	r := newRig(t, files).start()
	r.finds("zebra", "Nothing found.\n\nNot searched, because the agent's user cannot read it or it is over a limit: huge.md (1 in all).")
	r.refuses(call("read", "path", "huge.md"), "larger than 8 MiB")
	r.refuses(call("read", "path", "long.md", "line", "41"), "ends at line 40")
	for line, want := range map[string]string{"": "long.md:1 (lines 1 to 32 of 40; read on from line 33)\n", "33": "long.md:33 (lines 33 to 40 of 40)\n"} {
		if got := r.do(call("read", "path", "long.md", "line", line)); !strings.HasPrefix(got.Text, want) || got.Observed != nil {
			t.Errorf("from line %q: %.80q, observed %v", line, got.Text, got.Observed)
		}
	}
	if got := r.do(call("list", "path", "many")).Text; strings.Count(got, "\n") != maxListed || !strings.Contains(got, "entries: 201; the newest 200") {
		t.Errorf("list gives %.100q", got)
	}
}

func TestTheIndexFollowsTheFolder(t *testing.T) {
	r := newRig(t, map[string]string{"a.md": "aardvark"}).start()
	r.finds("aardvark", "a.md:1")
	r.save("a.md", "\nbadger")
	r.finds("aardvark", "Nothing")
	r.finds("badger", "a.md:2")
	r.save("new/deep/b.md", "camel")
	r.finds("camel", "new/deep/b.md:1")
	check(t, os.Rename(r.path("new"), r.path("moved")))
	r.finds("camel", "moved/deep/b.md:1")
	r.save("moved/deep/c.md", "dingo")
	r.finds("dingo", "moved/deep/c.md:1")
	check(t, os.RemoveAll(r.path("moved")))
	r.finds("camel dingo", "Nothing")
}

func TestWithoutAWatch(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]string{"a.md": "aardvark"})
	r.surface.FolderPath = ""
	r.start().finds("aardvark", "a.md:1")
	r.save("a.md", "badger")
	r.save("b.md", "camel")
	if got := r.search("aardvark"); !strings.HasPrefix(got, "Nothing") {
		t.Errorf("a changed file is still quoted: %q", got)
	}
	r.finds("camel", "b.md:1")
}

// reads starts the adapter, and returns how many files it read to index them.
func (r *rig) reads() (n int) {
	r.stop()
	time.Sleep(2 * clockTick) // a stamp newer than this is not relied on
	check(r.t, r.start().keeper.do(r.t.Context(), func() error { n = r.keeper.index.reads; return nil }))
	return n
}

func TestARestartReadsOnlyWhatChanged(t *testing.T) {
	r := newRig(t, map[string]string{"a.md": "aardvark", "b.md": "badger", "c.md": "camel", "d.bin": "\x00"})
	if first, second := r.reads(), r.reads(); first != 4 || second != 0 {
		t.Errorf("read %d files and then %d", first, second)
	}
	r.stop()
	before, err := os.Stat(r.path("b.md"))
	check(t, err)
	r.save("b.md", "beaver") // the same size, with its time set back
	check(t, os.Chtimes(r.path("b.md"), time.Time{}, before.ModTime()))
	check(t, os.Remove(r.path("c.md")))
	if n := r.reads(); n != 1 {
		t.Errorf("read %d files after one changed", n)
	}
	r.finds("aardvark", "a.md:1")
	r.finds("beaver", "b.md:1")
	r.finds("badger camel", "Nothing")

	saved, err := r.surface.Private.ReadFile(indexFile)
	check(t, err)
	r.stop()
	for at := range saved {
		saved[at] ^= 1
		check(t, r.surface.Private.WriteFile(indexFile, saved, 0o600))
		if err := newIndex(r.folder).restore(r.surface.Private); err == nil {
			t.Fatalf("damage to byte %d of the index went unnoticed", at)
		}
		saved[at] ^= 1
	}
	if n := r.reads(); n != 3 {
		t.Errorf("read %d files with a damaged index", n)
	}
}

func TestAWornIndexIsMadeAfresh(t *testing.T) {
	r := newRig(t, map[string]string{"a.md": strings.Repeat("# x\n", 100_100), "b.md": "badger"}).start()
	r.finds("x", "a.md:")
	r.save("a.md", "aardvark")
	r.finds("aardvark", "a.md:1")
	r.finds("badger", "b.md:1")
	check(t, r.keeper.do(t.Context(), func() error {
		if n := len(r.keeper.index.owners); n > 10 {
			return fmt.Errorf("%d numbers are in use for two passages", n)
		}
		return nil
	}))
}

func TestPassagesCoverTheTextAndKnowTheirLines(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"\n", "\n", "\n\n", "# ", "## a", "#", "===", "---", "```", " ", "\t", "zebra ", strings.Repeat("word ", 200), strings.Repeat("語", 600),
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(piece, 0, 40).Draw(t, "pieces"), "")
		lines := strings.Split(text, "\n")
		for _, p := range passagesOf("a.md", text) {
			first, _, _ := strings.Cut(p.text, "\n")
			excerpt := p.excerpt("a.md", map[string]float32{"zebra": 1})
			if !strings.Contains(lines[p.line-1], first) || !utf8.ValidString(p.text) || strings.Contains(excerpt, "\n\n") || len(excerpt) > 2*maxPassage {
				t.Fatalf("passage %+v has the excerpt %q", p, excerpt)
			}
		}
		plain := ""
		for _, p := range passagesOf("a.log", text) {
			plain += p.text
		}
		if squeeze := strings.NewReplacer(" ", "", "\t", "", "\n", ""); squeeze.Replace(plain) != squeeze.Replace(text) {
			t.Fatalf("the passages hold %q", plain)
		}
	})
}
