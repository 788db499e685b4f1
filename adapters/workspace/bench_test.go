package workspace

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const benchFiles, benchFileSize = 10_000, 10_000

// prose makes text whose words are as unevenly common as those of a language.
type prose struct {
	words []string
	zipf  *rand.Zipf
}

func newProse() prose {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("the of and to a in is that it for")
	for len(words) < 100_000 {
		var word []byte
		for range 2 + random.IntN(2) {
			word = append(word, "bcdfghklmnprstvw"[random.IntN(16)], "aeiou"[random.IntN(5)])
		}
		words = append(words, string(word)+[]string{"", "", "n", "t", "s", "ed", "ing"}[random.IntN(7)])
	}
	return prose{words, rand.NewZipf(random, 1.1, 2, uint64(len(words)-1))}
}

func (p prose) phrase(n int) string {
	words := make([]string, n)
	for i := range words {
		words[i] = p.words[p.zipf.Uint64()]
	}
	return strings.Join(words, " ")
}

func (p prose) file() string {
	var text strings.Builder
	for i := 0; text.Len() < benchFileSize; i++ {
		if i%4 == 0 {
			fmt.Fprintf(&text, "## %s\n\n", p.phrase(3))
		}
		fmt.Fprintf(&text, "%s.\n%s.\n%s.\n\n", p.phrase(14), p.phrase(14), p.phrase(14))
	}
	return text.String()
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// sqlite runs the floor, and returns what it printed.
func sqlite(b *testing.B, dir, database, script string) string {
	cmd := exec.CommandContext(b.Context(), "sqlite3", "-bail", database)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(script)
	out, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("the benchmark needs the sqlite3 program: %v: %s", err, out)
	}
	return strings.TrimSpace(string(out))
}

// timeFTS5 indexes the folder into a new table with the given options.
func timeFTS5(b *testing.B, dir, options string) time.Duration {
	database := filepath.Join(b.TempDir(), "fts.db")
	defer os.Remove(database)
	return timed(func() {
		rows := sqlite(b, dir, database, `CREATE VIRTUAL TABLE notes USING fts5(body, tokenize='porter unicode61'`+options+`);
			INSERT INTO notes SELECT CAST(data AS TEXT) FROM fsdir('.') WHERE name LIKE '%.md';
			SELECT count(*) FROM notes_docsize;`)
		if rows != fmt.Sprint(benchFiles) {
			b.Fatalf("FTS5 indexed %s files", rows)
		}
	})
}

// BenchmarkFolder compares 10,000 files (100 MB) with FTS5, both as it comes and at
// its leanest, when it keeps no text, word positions or counts.
func BenchmarkFolder(b *testing.B) {
	r, p := newRig(b, nil), newProse()
	for i := range benchFiles {
		r.save(fmt.Sprintf("%02d/%d.md", i%100, i), p.file())
	}

	b.Run("index", func(b *testing.B) {
		var ours, floor, lean time.Duration
		for b.Loop() {
			r.stop()
			check(b, remove(r.surface.Private, indexFile))
			ours += timed(func() { r.start().search("") })
			floor += timeFTS5(b, r.fixture.Pin, "")
			lean += timeFTS5(b, r.fixture.Pin, ", content='', detail=none")
		}
		b.ReportMetric(ours.Seconds()/float64(b.N), "s/index")
		b.ReportMetric(float64(ours)/float64(floor), "x-fts5")
		b.ReportMetric(float64(ours)/float64(lean), "x-lean-fts5")
	})
	b.Run("search", func(b *testing.B) {
		r.start().search("")
		var times []time.Duration
		for b.Loop() {
			query := p.phrase(8)
			times = append(times, timed(func() { r.search(query) }))
		}
		slices.Sort(times)
		b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
	})
	b.Run("restart", func(b *testing.B) {
		r.reads()
		reads := 0
		for b.Loop() {
			r.stop()
			r.save("00/0.md", p.file())
			reads += r.reads()
		}
		b.ReportMetric(float64(reads)/float64(b.N), "files-read")
	})
}
